package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	secretinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/secret"
	configmapreconciler "knative.dev/pkg/client/injection/kube/reconciler/core/v1/configmap"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	kreconciler "knative.dev/pkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ccontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// logic is a reconciler of ConfigMaps that own Secrets, which each style runs through its own clients and idioms.
type logic func(ctx context.Context, owner *corev1.ConfigMap, api api) error

type api struct {
	children func() (int, error)
	create   func() error
	event    func(reason string)
}

// These stand for each style's way to say so.
var (
	errLater   = errors.New("again in an hour")
	errForGood = errors.New("for good")
)

type style func(namespace string, workers int, l logic) controller.Definition

var styles = map[string]style{"knative": knativeStyle, "controller-runtime": runtimeStyle}

func child(owner *corev1.ConfigMap) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.Namespace, GenerateName: owner.Name + "-", Labels: map[string]string{"owner": owner.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
	}}
}

// kind is a reconciler for Knative's generated code, which wants a pointer to a struct.
type kind struct {
	reconcile func(context.Context, *corev1.ConfigMap) error
}

func (k *kind) ReconcileKind(ctx context.Context, owner *corev1.ConfigMap) kreconciler.Event {
	return k.reconcile(ctx, owner)
}

func knativeStyle(_ string, workers int, l logic) controller.Definition {
	return knative.Define("owners", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
		secrets, kube := secretinformer.Get(ctx), kubeclient.Get(ctx)
		impl := configmapreconciler.NewImpl(ctx, &kind{func(ctx context.Context, owner *corev1.ConfigMap) error {
			err := l(ctx, owner, api{
				children: func() (int, error) {
					found, err := secrets.Lister().Secrets(owner.Namespace).List(labels.SelectorFromSet(child(owner).Labels))
					return len(found), err
				},
				create: func() error {
					_, err := kube.CoreV1().Secrets(owner.Namespace).Create(ctx, child(owner), metav1.CreateOptions{})
					return err
				},
				event: func(reason string) {
					kcontroller.GetEventRecorder(ctx).Event(owner, corev1.EventTypeNormal, reason, "100%")
				},
			})
			switch {
			case errors.Is(err, errLater):
				return kcontroller.NewRequeueAfter(time.Hour)
			case errors.Is(err, errForGood):
				return kcontroller.NewPermanentError(err)
			}
			return err
		}})
		impl.Concurrency = workers
		_, _ = configmapinformer.Get(ctx).Informer().AddEventHandler(kcontroller.HandleAll(impl.Enqueue))
		_, _ = secrets.Informer().AddEventHandler(kcontroller.HandleAll(impl.EnqueueControllerOf))
		return impl
	})
}

func within(namespace string) controllerruntime.Options {
	return controllerruntime.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}}
}

func runtimeStyle(namespace string, workers int, l logic) controller.Definition {
	return controllerruntime.Define("owners", within(namespace), func(ctx context.Context, mgr manager.Manager) error {
		c, recorder := mgr.GetClient(), mgr.GetEventRecorder("owners")
		err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Secret{}, "owner", func(obj client.Object) []string {
			return []string{obj.GetLabels()["owner"]}
		})
		if err != nil {
			return err
		}
		return builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
			WithOptions(ccontroller.Options{MaxConcurrentReconciles: workers}).
			Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				owner := &corev1.ConfigMap{}
				if err := c.Get(ctx, req.NamespacedName, owner); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				err := l(ctx, owner, api{
					children: func() (int, error) {
						var found corev1.SecretList
						err := c.List(ctx, &found, client.InNamespace(owner.Namespace), client.MatchingFields{"owner": owner.Name})
						return len(found.Items), err
					},
					create: func() error { return c.Create(ctx, child(owner)) },
					event:  func(reason string) { recorder.Eventf(owner, nil, corev1.EventTypeNormal, reason, "Act", "%s", "100%") },
				})
				switch {
				case errors.Is(err, errLater):
					return reconcile.Result{RequeueAfter: time.Hour}, nil
				case errors.Is(err, errForGood):
					return reconcile.Result{}, reconcile.TerminalError(err)
				}
				return reconcile.Result{}, err
			}))
	})
}

// threeChildren over-creates if it ever runs on a cache that lacks its last run's writes.
func threeChildren(_ context.Context, _ *corev1.ConfigMap, api api) error {
	n, err := api.children()
	for ; n < 3 && err == nil; n++ {
		err = api.create()
	}
	return err
}

func nothing(context.Context, *corev1.ConfigMap, api) error { return nil }

type rig struct {
	*testkit.Rig
	t *testing.T
}

func newRig(t *testing.T) rig {
	t.Helper()
	t.Parallel()
	return newSerialRig(t)
}

func newSerialRig(t *testing.T) rig {
	t.Helper()
	return rig{testkit.New(t, clustertest.Shared(t, localcluster.Options{NoControllers: true})), t}
}

func eachStyle(t *testing.T, test func(t *testing.T, r rig, s style)) {
	t.Helper()
	t.Parallel()
	for name, s := range styles {
		t.Run(name, func(t *testing.T) { test(t, newRig(t), s) })
	}
}

var kinds atomic.Int32

// newKind names a kind that the shared cluster lacks, however often the tests are repeated.
func newKind() string { return fmt.Sprint("Late", kinds.Add(1)) }

// put creates or replaces a ConfigMap.
func (r rig) put(name, value string) {
	r.t.Helper()
	configs := r.Kube.CoreV1().ConfigMaps(r.Namespace)
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}}
	if _, err := configs.Update(r.t.Context(), config, metav1.UpdateOptions{}); err != nil {
		testkit.Must(configs.Create(r.t.Context(), config, metav1.CreateOptions{}))(r.t)
	}
}

func (r rig) secrets() []corev1.Secret {
	r.t.Helper()
	return testkit.Must(r.Kube.CoreV1().Secrets(r.Namespace).List(r.t.Context(), metav1.ListOptions{}))(r.t).Items
}

func (r rig) ran(name string, times int) {
	r.t.Helper()
	r.Eventually("runs of "+name, func() bool { return len(r.Runs(name)) >= times })
}

func (r rig) unready(because string) {
	r.t.Helper()
	clustertest.Eventually(r.t, "readiness to say "+because, func() error {
		err := r.Host.Ready()
		if err == nil {
			return errors.New("it is ready")
		}
		if strings.Contains(err.Error(), because) {
			return nil
		}
		return err
	})
}
