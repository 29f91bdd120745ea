package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/webhook/configmaps"
	"knative.dev/pkg/webhook/resourcesemantics"
	"knative.dev/pkg/webhook/resourcesemantics/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative/webhook"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit/processtest"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

func lamp(version, fields string) runtime.Object {
	return rt.YAML("apiVersion: example.com/" + version + "\nkind: Lamp\nmetadata: {namespace: default, name: a}\n" + fields)
}

var lampOptions = rt.Options{CRDs: rt.Objects{rt.YAML(lampCRD("example.com"))}}

func TestWebhooksInTables(t *testing.T) {
	for name, lamps := range lampStyles {
		t.Run(name, func(t *testing.T) {
			rt.Table{{
				Name:  "defaults, through a conversion",
				Steps: rt.Steps{rt.Apply(lamp("v2", ""))},
				Want:  rt.Objects{lamp("v1", "watts: 40"), lamp("v2", "power: 40")},
			}, {
				Name:  "validates",
				Given: rt.Objects{lamp("v2", "power: 60")},
				Steps: rt.Steps{rt.Apply(lamp("v2", "power: 101")).Denied("101 is too bright"), rt.Delete(lamp("v1", ""))},
			}}.With(lampOptions).Run(t, lamps("example.com")...)
		})
	}
}

func TestWebhooksInAProcess(t *testing.T) {
	t.Parallel()
	for name, lamps := range lampStyles {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			group := r.Namespace + ".example.com"
			if err := r.Cluster.Apply(t.Context(), []byte(lampCRD(group))); err != nil {
				t.Fatal(err)
			}
			processtest.Run(t, r.Cluster.Config(), r.Namespace, lamps(group)...)
			create := func(power int64) (*unstructured.Unstructured, error) {
				return r.Dynamic.Resource(schema.GroupVersionResource{Group: group, Version: "v2", Resource: "lamps"}).Namespace(r.Namespace).Create(t.Context(),
					&unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v2", "kind": "Lamp", "metadata": map[string]any{"name": "a"}, "power": power}},
					metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			}
			clustertest.Eventually(t, "a default and a denial", func() error {
				if got, err := create(0); err != nil || got.Object["power"] != int64(40) {
					return fmt.Errorf("with no power: %v, %s", got, fmt.Sprint(err))
				}
				if _, err := create(101); err == nil || !strings.Contains(err.Error(), "101 is too bright") {
					return fmt.Errorf("with too much: %s", fmt.Sprint(err))
				}
				return nil
			})
		})
	}
}

func TestRuntimeWebhookManifests(t *testing.T) {
	// As saved on Windows. It has deletes validated, and no entry for the defaulter.
	manifests := "\ufeff" + strings.ReplaceAll(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validating-webhook-configuration}
webhooks:
- name: vlamp.kb.io
  clientConfig: {service: {name: webhook-service, namespace: system, path: /validate-example-com-v1-lamp}}
  matchPolicy: Exact
  rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [lamps]}]
- name: another.kb.io
  clientConfig: {service: {name: webhook-service, namespace: system, path: /of-another-definition}}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
`, "\n", "\r\n")
	rt.Table{{
		Name: "they choose the requests",
		Steps: rt.Steps{
			rt.Apply(lamp("v1", "watts: 101")), rt.Apply(lamp("v2", "power: 102")),
			rt.Apply(lamp("v1", "watts: 103")).Denied("too bright"), rt.Delete(lamp("v1", "")).Denied("a is still on"),
		},
	}}.With(lampOptions).Run(t, controllerruntime.Define("lamps", controllerruntime.Options{Scheme: lampScheme("example.com"), WebhookManifests: []byte(manifests)}, setUpLamps))
}

func TestRuntimeSetupWithAControllerAndWebhooks(t *testing.T) {
	both := lampScheme("example.com")
	if err := scheme.AddToScheme(both); err != nil {
		t.Fatal(err)
	}
	options := lampOptions
	options.Explore = true
	rt.Table{{
		Name:  "the controller's own writes are admitted",
		Given: rt.Objects{owner("a")},
		Want:  rt.Objects{lamp("v1", "watts: 40")},
	}}.With(options).Run(t, controllerruntime.Define("lamps", controllerruntime.Options{Scheme: both}, func(ctx context.Context, mgr manager.Manager) error {
		return errors.Join(setUpLamps(ctx, mgr), owners(mgr).Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			err := mgr.GetAPIReader().Get(ctx, req.NamespacedName, &lampV2{})
			if client.IgnoreNotFound(err) == nil && err != nil {
				err = mgr.GetClient().Create(ctx, &lampV2{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}})
			}
			return reconcile.Result{}, err
		})))
	}))
}

func TestRuntimeLeavesOtherProgramsCRDsAlone(t *testing.T) {
	err := testkit.Build(controllerruntime.Define("lamps", controllerruntime.Options{Scheme: lampScheme("a.example.com", "b.example.com")},
		func(_ context.Context, mgr manager.Manager) error {
			mgr.GetWebhookServer().Register("/convert", http.NotFoundHandler())
			return nil
		}))
	if err == nil || !strings.Contains(err.Error(), "list this program's own kinds in Options.Convert") {
		t.Errorf("got %v, want to be asked for the kinds", err)
	}
}

func TestKnativeConfigMapsAndCallbacks(t *testing.T) {
	config := func(namespace, value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "config"}, Data: map[string]string{"value": value}}
	}
	rt.Table{{
		Name:  "only the system namespace's ConfigMaps are checked",
		Steps: rt.Steps{rt.Apply(config("default", "x")).Denied("invalid syntax"), rt.Apply(config("default", "1"), config("other", "x"))},
	}, {
		Name:  "a callback gets the verbs that it names",
		Steps: rt.Steps{rt.Apply(lamp("v1", "")), rt.Delete(lamp("v1", "")).Denied("still on")},
	}}.With(lampOptions).Run(t,
		webhook.Define("config", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			return configmaps.NewAdmissionController(ctx, "config.example.com", "/config", configmap.Constructors{"config": number})
		}),
		webhook.Define("callbacks", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Lamp"}
			return validation.NewAdmissionController(ctx, "callbacks.example.com", "/callbacks",
				map[schema.GroupVersionKind]resourcesemantics.GenericCRD{kind: &knativeLampV1{}}, nil, false, map[schema.GroupVersionKind]validation.Callback{
					kind: validation.NewCallback(func(context.Context, *unstructured.Unstructured) error { return errors.New("still on") }, "DELETE"),
				})
		}))
}

func TestHealthChecks(t *testing.T) {
	r := newRig(t)
	var broken atomic.Bool
	check := func(*http.Request) error {
		if broken.Load() {
			return errors.New("no database")
		}
		return nil
	}
	process := processtest.Run(t, r.Cluster.Config(), r.Namespace,
		controllerruntime.Define("runtime", controllerruntime.Options{}, func(_ context.Context, mgr manager.Manager) error {
			return errors.Join(mgr.AddHealthzCheck("database", check), mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()))
		}),
		knative.Probes("knative", func(w http.ResponseWriter, req *http.Request) {
			if err := check(req); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		}, nil))
	process.AwaitProbe(t, "/healthz", "^200")
	process.AwaitProbe(t, "/readyz", "^200")
	broken.Store(true)
	process.AwaitProbe(t, "/healthz", "^503 runtime: the check database failed: no database\n")
	process.AwaitProbe(t, "/readyz", "^503 knative: the check readiness failed: 500 no database\n")
}
