package adapter_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/tracker"

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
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
