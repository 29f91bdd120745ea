package reconcilertest_test

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	secretinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/secret"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	kreconciler "knative.dev/pkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

var configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")

func secret(name, text string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"text": []byte(text)}}
}

// knativeMirror keeps a Secret with the text of each ConfigMap.
type knativeMirror struct{ secrets corev1listers.SecretLister }

func (m *knativeMirror) ReconcileKind(ctx context.Context, c *corev1.ConfigMap) kreconciler.Event {
	want, secrets := secret(c.Name, c.Data["text"]), kubeclient.Get(ctx).CoreV1().Secrets(c.Namespace)
	want.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(c, configMapKind)}
	live, err := m.secrets.Secrets(c.Namespace).Get(c.Name)
	if apierrors.IsNotFound(err) {
		_, err = secrets.Create(ctx, want, metav1.CreateOptions{})
		kcontroller.GetEventRecorder(ctx).Event(c, corev1.EventTypeNormal, "Mirrored", "made the Secret")
	} else if err == nil && string(live.Data["text"]) != c.Data["text"] {
		want.ResourceVersion = live.ResourceVersion
		_, err = secrets.Update(ctx, want, metav1.UpdateOptions{})
	}
	return err
}

func knativeStyle(watchSecrets bool) controller.Definition {
	return knative.Define("mirror", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		impl := configmapreconciler.NewImpl(ctx, &knativeMirror{secretinformer.Get(ctx).Lister()})
		_, _ = configmapinformer.Get(ctx).Informer().AddEventHandler(kcontroller.HandleAll(impl.Enqueue))
		if watchSecrets {
			_, _ = secretinformer.Get(ctx).Informer().AddEventHandler(kcontroller.HandleAll(impl.EnqueueControllerOf))
		}
		return impl
	})
}

func runtimeStyle(watchSecrets bool) controller.Definition {
	return controllerruntime.Define("mirror", controllerruntime.Options{}, func(_ context.Context, mgr manager.Manager) error {
		b, events := builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}), mgr.GetEventRecorder("mirror")
		if watchSecrets {
			b.Owns(&corev1.Secret{})
		}
		return b.Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			c, s := &corev1.ConfigMap{}, secret(req.Name, "")
			if err := mgr.GetClient().Get(ctx, req.NamespacedName, c); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			did, err := controllerutil.CreateOrUpdate(ctx, mgr.GetClient(), s, func() error {
				s.Data["text"] = []byte(c.Data["text"])
				return controllerutil.SetControllerReference(c, s, mgr.GetScheme())
			})
			if did == controllerutil.OperationResultCreated {
				events.Eventf(c, nil, corev1.EventTypeNormal, "Mirrored", "Create", "made the Secret")
			}
			return reconcile.Result{}, err
		}))
	})
}

func TestAdaptedReconcilersRunInTables(t *testing.T) {
	t.Parallel()
	table := rt.Table{{
		Name:  "mirrors, follows and repairs",
		Given: rt.Objects{configMap("a", "one")},
		Steps: rt.Steps{
			rt.Writes("create Secret default/a"), rt.Event("Normal Mirrored made the Secret"),
			rt.Apply(configMap("a", "two")), rt.Delete(secret("a", "")),
		},
		Want: rt.Objects{secret("a", "two")},
	}}
	for name, style := range map[string]func(bool) controller.Definition{"knative": knativeStyle, "controller-runtime": runtimeStyle} {
		t.Run(name, func(t *testing.T) {
			table.With(explore).Run(t, style(true))
			fails(t, table, rt.Idempotent, says("Secret default/a does not exist", "a watch is missing"), style(false))
		})
	}
}

func deployment(name, image string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: image}}},
		},
	}}
}

func service(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
}

func notice(name string) *corev1.ConfigMap {
	c := configMap(name, "notice")
	c.Namespace = "kube-public"
	return c
}

// website has a Deployment and a Service, and with a count also a child that no ownerReference can reach.
var website = controller.Define("website", func(ctx context.Context) (*controller.Controller, error) {
	set := children.NewSet(ctx, "workload", &appsv1.Deployment{}, &corev1.Service{})
	return controller.New(ctx, watch.Typed[*widget](ctx), reconciler.Func[*widget](func(ctx context.Context, w *widget) error {
		wanted := []reconciler.Object{deployment(w.Name, w.Spec.Value), service(w.Name)}
		if w.Spec.Count > 0 {
			wanted = append(wanted, notice(w.Name))
		}
		live, err := set.Sync(ctx, w, wanted...)
		if d, ok := children.Get[*appsv1.Deployment](live, w.Name); ok && d.Status.ReadyReplicas > 0 {
			w.Status.Value = "ready"
		} else if err == nil {
			w.Status.Value = "starting"
		}
		return err
	}))
})

// typicalRow makes five writes: two children, a change to one, and two statuses.
func typicalRow() rt.Row {
	return rt.Row{
		Name:  "follows its image",
		Given: rt.Objects{site("blog", "nginx:1")},
		Steps: rt.Steps{rt.Apply(site("blog", "nginx:2"))},
		Want:  rt.Objects{deployment("blog", "nginx:2"), service("blog"), withStatus("blog", "starting")},
		Expect: rt.Expectations{rt.Writes(
			"apply Deployment default/blog", "apply Service default/blog", "patch Widget default/blog status",
			"apply Deployment default/blog", "patch Widget default/blog status",
		)},
	}
}

func TestChildrenExploreCleanly(t *testing.T) {
	t.Parallel()
	public := site("blog", "nginx:1")
	public.Spec.Count = 1
	rt.Table{typicalRow(), {
		Name:  "sees its Deployment turn ready",
		Given: rt.Objects{site("blog", "nginx:1")},
		Steps: rt.Steps{rt.SetStatus(&appsv1.Deployment{ObjectMeta: named("blog"), Status: appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1}})},
		Want:  rt.Objects{withStatus("blog", "ready")},
	}, {
		Name:  "prunes and finalizes a child in another namespace",
		Given: rt.Objects{public},
		Steps: rt.Steps{
			rt.Has(notice("blog")), rt.Apply(site("blog", "nginx:1")), rt.Absent(notice("blog")),
			rt.Apply(public), rt.Delete(public),
		},
		Expect: rt.Expectations{rt.Absent(public, notice("blog"), service("blog"))},
	}, {
		Name: "keeps a child in another namespace", Given: rt.Objects{public}, Want: rt.Objects{notice("blog")},
	}}.With(explore).Run(t, website)
}
