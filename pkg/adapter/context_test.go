package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/tracker"
	ccontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// A row also fails if the goroutine outlives the process.
func TestAGoroutineOutlivesItsReconcile(t *testing.T) {
	for name, s := range styles {
		t.Run(name, func(t *testing.T) {
			rt.Table{{
				Name:  "and can still write",
				Given: rt.Objects{owner("a")},
				Steps: rt.Steps{rt.Advance(time.Hour)},
				Expect: rt.Expectations{rt.Check("it made a Secret", func(ctx context.Context, c *rt.Cluster) error {
					found, err := rt.List(ctx, c, &corev1.Secret{})
					if err == nil && len(found) != 1 {
						err = fmt.Errorf("there are %d", len(found))
					}
					return err
				})},
			}}.Run(t, s("default", 1, func(ctx context.Context, _ *corev1.ConfigMap, api api) error {
				if n, err := api.children(); n > 0 || err != nil {
					return err
				}
				go func() {
					select {
					case <-time.After(10 * time.Minute):
						_ = api.create()
						<-ctx.Done()
					case <-ctx.Done():
					}
				}()
				return nil
			}))
		})
	}
}

func TestAReconcileStillTimesOut(t *testing.T) {
	for name, s := range styles {
		t.Run(name, func(t *testing.T) {
			calls := 0
			rt.Table{{
				Name:   "and the next one starts afresh",
				Given:  rt.Objects{owner("a")},
				Steps:  rt.Steps{rt.Advance(time.Hour)},
				Expect: rt.Expectations{rt.Error("deadline exceeded")},
			}}.Run(t, s("default", 1, func(ctx context.Context, _ *corev1.ConfigMap, _ api) error {
				if calls++; calls == 1 {
					<-ctx.Done()
				}
				return ctx.Err()
			}))
		})
	}
}

func TestKnativeTrackerWithNoResync(t *testing.T) {
	rt.Table{{
		Name:  "does not spin",
		Given: rt.Objects{owner("a")},
		Steps: rt.Steps{rt.Advance(time.Second), rt.Apply(&corev1.ConfigMap{ObjectMeta: owner("a").ObjectMeta, Data: map[string]string{"a": "b"}})},
		// The tracker enqueues a key once, when it first tracks a reference.
		Expect: rt.Expectations{rt.Metric(metrics.ReconcileTotal, 3)},
	}}.With(rt.Options{Context: func(ctx context.Context) context.Context { return kcontroller.WithResyncPeriod(ctx, 0) }}).Run(t,
		knative.Define("tracking", func(ctx context.Context, _ configmap.Watcher) (impl *kcontroller.Impl) {
			impl = generated(ctx, &kind{func(_ context.Context, owner *corev1.ConfigMap) error {
				return impl.Tracker.TrackReference(tracker.Reference{APIVersion: "v1", Kind: "Secret", Namespace: "default", Name: "s"}, owner)
			}})
			return impl
		}))
}

type keyReconciler func(context.Context, string) error

func (f keyReconciler) Reconcile(ctx context.Context, key string) error { return f(ctx, key) }

func TestAControllersOwnRateLimiterTimesItsRetries(t *testing.T) {
	failed := errors.New("failed")
	for name, definition := range map[string]controller.Definition{
		"knative": knative.Define("owners", func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
			impl := kcontroller.NewContext(ctx, keyReconciler(func(context.Context, string) error { return failed }), kcontroller.ControllerOptions{
				Logger: logging.FromContext(ctx), RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[any](time.Hour, time.Hour),
			})
			_, _ = configmapinformer.Get(ctx).Informer().AddEventHandler(kcontroller.HandleAll(impl.Enqueue))
			return impl
		}),
		"controller-runtime": controllerruntime.Define("owners", controllerruntime.Options{}, func(_ context.Context, mgr manager.Manager) error {
			limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Hour, time.Hour)
			return owners(mgr).WithOptions(ccontroller.Options{RateLimiter: limiter}).Complete(
				reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, failed }))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.put("a", "")
			r.Start(definition)
			r.Eventually("a retry in an hour", func() bool { return time.Until(r.status("a").Next) > 50*time.Minute })
		})
	}
}
