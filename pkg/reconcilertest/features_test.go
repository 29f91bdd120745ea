package reconcilertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	kubeclient "knative.dev/pkg/client/injection/kube/client"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var (
	defaulter = admission.Define("defaults", func(context.Context) (*admission.Handler, error) {
		return admission.Mutate(func(ctx context.Context, w *widget) error {
			if w.Spec.Value == "" {
				w.Spec.Value = "content"
				admission.Warnf(ctx, "no content is named")
			}
			return nil
		}, admission.MatchCondition(`!object.metadata.name.startsWith("skip")`))
	})
	validator = admission.Define("checks", func(context.Context) (*admission.Handler, error) {
		return admission.Validate(func(ctx context.Context, _ *widget) error {
			if admission.RequestFrom(ctx).User.Username == "guest" {
				return admission.Denyf("guests may not make sites")
			}
			return nil
		})
	})
)

func admissionRows() rt.Table {
	return rt.Table{{
		Name:  "handlers default, warn and deny",
		Given: rt.Objects{configMap("content", "hello")},
		Steps: rt.Steps{
			rt.Apply(site("blog", "")), rt.Warned("no content is named").Times(1),
			rt.Apply(site("other", "content")).As("guest").Denied("guests may not"),
			rt.Apply(site("skipped", "")), rt.Warned("").Times(0), rt.Error(`"" not found`),
		},
		Want:   rt.Objects{site("blog", "content"), configMap("blog-page", "hello")},
		Expect: rt.Expectations{rt.Absent(site("other", ""))},
	}}
}

func TestAdmissionRunsBesideControllers(t *testing.T) {
	t.Parallel()
	admissionRows().With(rt.Options{Explore: true}).Run(t, defaulter, sites, validator)
}

// courier copies a widget's value to the cluster whose kubeconfig is in the Secret "target".
var courier = controller.Define("courier", func(ctx context.Context) (*controller.Controller, error) {
	secrets := watch.For(ctx, watch.Typed[*corev1.Secret](ctx))
	return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
		secret, err := secrets.Get(ctx, w.Namespace, "target")
		if err != nil {
			return err
		}
		config, err := kubeconfig.Read(ctx, secret.Data["kubeconfig"])
		if err != nil {
			return reconciler.Permanent(err)
		}
		remote, err := watch.Connect(ctx, "target", config)
		if err != nil {
			return err
		}
		defer remote.Close()
		client, err := kubernetes.NewForConfig(remote.Config())
		if err != nil {
			return err
		}
		_, err = client.CoreV1().ConfigMaps(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = client.CoreV1().ConfigMaps(w.Namespace).Create(ctx, configMap(w.Name, w.Spec.Value), metav1.CreateOptions{})
		}
		return err
	}))
})

func target(kubeconfig string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named("target"), Data: map[string][]byte{"kubeconfig": []byte(kubeconfig)}}
}

func TestRowsReachOtherClusters(t *testing.T) {
	t.Parallel()
	east := string(rt.Kubeconfig("east"))
	rt.Table{{
		Name:  "delivers once the cluster is back",
		Given: rt.Objects{target(east)},
		Steps: rt.Steps{
			rt.Fail(rt.Request{Cluster: "east", Times: rt.Forever, Err: errors.New("no route")}),
			rt.Apply(site("blog", "hello")), rt.Error("no route"),
			rt.Heal(), rt.Writes("create ConfigMap default/blog in cluster east"),
		},
		Want:   rt.Objects{rt.In("east", configMap("blog", "hello"))},
		Expect: rt.Expectations{rt.Absent(configMap("blog", ""))},
	}, {
		Name:   "the real reader's refusals hold",
		Given:  rt.Objects{site("blog", ""), target(strings.Replace(east, "token: none", "tokenFile: token.txt", 1))},
		Expect: rt.Expectations{rt.Error("tokenFile is refused"), rt.Absent(rt.In("east", configMap("blog", "")))},
	}, {
		Name:   "no other server is reached",
		Given:  rt.Objects{site("blog", ""), target(strings.Replace(east, "east.clusters.invalid", "elsewhere.invalid", 1))},
		Expect: rt.Expectations{rt.Error("the row has no such cluster")},
	}}.With(rt.Options{Explore: true}).Run(t, courier)
}

func TestConfigIsFollowed(t *testing.T) {
	t.Parallel()
	greeter := controller.Define("greeter", func(ctx context.Context) (*controller.Controller, error) {
		greeting, err := watch.NewSetting(ctx, "config-greeting", func(data map[string]string) (string, error) {
			if data["text"] == "bad" {
				return "", errors.New("that is not a greeting")
			}
			return data["text"], nil
		})
		if err != nil {
			return nil, err
		}
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
			w.Status.Value = greeting.Get(ctx)
			return nil
		}))
	})
	greeting := func(text string) rt.Action {
		return rt.Apply(rt.Setting("config-greeting", map[string]string{"text": text}))
	}
	rt.Table{{
		Name:   "keeps the last good value",
		Given:  rt.Objects{site("blog", "")},
		Steps:  rt.Steps{greeting("hi"), rt.Logged("invalid").Times(0), greeting("bad"), rt.Logged("that is not a greeting")},
		Want:   rt.Objects{withStatus("blog", "hi")},
		Expect: rt.Expectations{rt.Golden("testdata/greeting.yaml")},
	}}.With(rt.Options{Namespace: "system"}).Run(t, greeter)
}

func TestCRDs(t *testing.T) {
	t.Parallel()
	idle := controller.Define("idle", func(ctx context.Context) (*controller.Controller, error) {
		informer, err := newWidgetInformer(ctx)
		if err != nil {
			return nil, err
		}
		return controller.New(ctx, informer, reconciler.Func[*widget](func(context.Context, *widget) error { return nil }))
	})
	rt.Table{{
		Name: "one is inferred for a generated informer", Expect: rt.Expectations{rt.Logged("idle: Started")},
	}}.Run(t, idle)
	strict := strings.Replace(string(testkit.CRD("Widget", true)), "x-kubernetes-preserve-unknown-fields: true",
		`properties: {spec: {type: object, properties: {value: {type: string, pattern: "^[a-z]+$"}}}}`, 1)
	rt.Table{{
		Name:  "a real one validates",
		Steps: rt.Steps{rt.Apply(site("shop", "Shop")).Denied("spec.value")},
	}}.With(rt.Options{CRDs: rt.Objects{rt.YAML(strict), configMap("no-crd", "")}}).Run(t, idle)
	rt.Table{{
		Name: "one can arrive late",
		Steps: rt.Steps{
			rt.Error("install its CustomResourceDefinition"),
			rt.Apply(rt.YAML(string(testkit.CRD("Widget", true)))),
			rt.Apply(site("blog", "content"), configMap("content", "hello")),
		},
		Want: rt.Objects{withStatus("blog", "hello")},
	}}.With(rt.Options{Explore: true}).Run(t, sites)
}

func TestAnInferredCRDHasThePluralOfAGeneratedClient(t *testing.T) {
	t.Parallel()
	var row rt.Row
	for kind, plural := range map[string]string{
		"DNS": "dnss", "Price": "prices", "Repo": "repos", "Policy": "policies", "Gateway": "gateways", "Mesh": "meshes", "Leaf": "leaves",
	} {
		row.Given = append(row.Given, rt.YAML("{apiVersion: example.com/v1, kind: "+kind+", metadata: {name: a}}"))
		row.Want = append(row.Want, rt.YAML("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: "+plural+".example.com}}"))
	}
	rt.Table{row}.Run(t, sites)
}

func role(configMapVerbs string) rt.Options {
	return rt.Options{RBAC: rt.Objects{rt.YAML(`
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: site}
		rules:
		- {apiGroups: [test.trimtab.dev], resources: [widgets, widgets/status], verbs: [get, list, watch, patch]}
		- {apiGroups: [test.trimtab.dev], resources: [widgets/finalizers], verbs: [update]}
		- {apiGroups: [""], resources: [events], verbs: [create, patch]}
		- {apiGroups: [""], resources: [configmaps], verbs: [` + configMapVerbs + `]}
	`)}}
}

func servesRow() rt.Table {
	return rt.Table{{
		Name:  "serves",
		Given: rt.Objects{site("blog", "content"), configMap("content", "hello")},
		Want:  rt.Objects{configMap("blog-page", "hello")},
	}}
}

func TestRBAC(t *testing.T) {
	t.Parallel()
	servesRow().With(role("list, watch, create")).Run(t, sites)
	fails(t, servesRow().With(role("list, watch")), rt.Permitted, says("forbids create ConfigMap default/blog-page"), sites)
	fails(t, servesRow().With(role("create")), rt.Permitted, says("forbids watch ConfigMap"), sites)
	fails(t, servesRow().With(rt.Options{RBAC: rt.Objects{rt.Files("../../config/*.yaml")}}), "row", says("set Options.ServiceAccount"), sites)
}

func TestOwnerPermissionsAreCheckedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	options := rt.Options{RBAC: rt.Objects{rt.YAML(`
		apiVersion: rbac.authorization.k8s.io/v1
		kind: ClusterRole
		metadata: {name: site}
		rules: [{apiGroups: ["*"], resources: [widgets, widgets/status, configmaps, events], verbs: ["*"]}]
	`)}}
	servesRow().With(options).Run(t, sites)
	options.OwnerPermissions = true
	fails(t, servesRow().With(options), rt.Permitted, says("cannot set blockOwnerDeletion"), sites)
}

func TestALeaseKeptInTheBackgroundIsNoWriteOfTheRow(t *testing.T) {
	t.Parallel()
	lease := &coordinationv1.Lease{ObjectMeta: named("alive")}
	beating := controller.Define("beating", func(ctx context.Context) (*controller.Controller, error) {
		err := controller.Go(ctx, func(ctx context.Context) {
			_, _ = kubeclient.Get(ctx).CoordinationV1().Leases("default").Create(ctx, lease.DeepCopy(), metav1.CreateOptions{})
		})
		if err != nil {
			return nil, err
		}
		return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(context.Context, *widget) error { return nil }))
	})
	rt.Table{{Want: rt.Objects{lease}, Expect: rt.Expectations{rt.Writes()}}}.With(explore).Run(t, beating)
}

func TestAHandlersLeaseIsNoObjectOfTheRow(t *testing.T) {
	t.Parallel()
	var lives atomic.Int64
	beating := admission.Define("beating", func(ctx context.Context) (*admission.Handler, error) {
		// Like a replica's, its name differs from run to run.
		lease := &coordinationv1.Lease{ObjectMeta: named(fmt.Sprint("alive-", lives.Add(1)))}
		err := controller.Go(ctx, func(ctx context.Context) {
			_, _ = kubeclient.Get(ctx).CoordinationV1().Leases("default").Create(ctx, lease, metav1.CreateOptions{})
		})
		if err != nil {
			return nil, err
		}
		return admission.Validate(func(context.Context, *widget) error { return nil })
	})
	rt.Table{{Want: rt.Objects{&coordinationv1.Lease{ObjectMeta: named("")}}}}.With(explore).Run(t, beating)
}
