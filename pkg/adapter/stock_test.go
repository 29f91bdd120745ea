package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"
	secretinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/secret"
	"knative.dev/pkg/configmap"
	kcontroller "knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	stock "knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"
	kreconciler "knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"
	_ "knative.dev/pkg/system/testing" // Knative's sharedmain links an informer factory that wants SYSTEM_NAMESPACE.

	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// runStock takes the steps of Knative's MainWithConfig, less its listeners on every interface and its process globals.
func (r rig) runStock(elect bool, constructors ...injection.ControllerConstructor) (stop func()) {
	log := zap.NewNop().Sugar()
	ctx, cancel := context.WithCancel(logging.WithLogger(injection.WithNamespaceScope(r.t.Context(), r.Namespace), log))
	ctx, startInformers := injection.EnableInjectionOrDie(ctx, r.Cluster.Config())
	if elect {
		ctx = leaderelection.WithDynamicLeaderElectorBuilder(ctx, kubeclient.Get(ctx), leaderelection.ComponentConfig{
			Component: "stock", Buckets: 2, LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 200 * time.Millisecond,
		})
	}
	configs := stock.SetupConfigMapWatchOrDie(ctx, log)
	controllers, _ := stock.ControllersAndWebhooksFromCtors(ctx, configs, constructors...)
	if err := configs.Start(ctx.Done()); err != nil {
		r.t.Fatal(err)
	}
	startInformers()
	var running sync.WaitGroup
	running.Go(func() {
		if err := kcontroller.StartAll(ctx, controllers...); err != nil {
			r.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// signing is a native controller that writes its replica's name into each Widget's status.
func signing(replica string, runs *atomic.Int32) injection.ControllerConstructor {
	return knative.Constructor(controller.Define("widgets", func(ctx context.Context) (*controller.Controller, error) {
		configs := watch.For(ctx, configmapinformer.Get(ctx))
		return controller.New(ctx, watch.Typed[*testkit.Widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))),
			reconciler.Func[*testkit.Widget](func(ctx context.Context, w *testkit.Widget) error {
				runs.Add(1)
				config, err := configs.Get(ctx, w.Namespace, "config")
				if err == nil {
					w.Status.Value = replica + " " + config.Data["value"]
				}
				return err
			}))
	}))
}

func (r rig) signed(want string) {
	r.t.Helper()
	clustertest.Eventually(r.t, "the status "+want, func() error {
		if got := r.Get("Widget", "a").Status.Value; got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

func TestUnderStockKnative(t *testing.T) {
	for name, elect := range map[string]bool{"with leader election": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			r := newSerialRig(t)
			t.Setenv(system.NamespaceEnvKey, r.Namespace)
			r.put("config", "1")
			r.Create("Widget", "a", testkit.WidgetSpec{})
			var first, second, neighbour atomic.Int32
			stop := r.runStock(elect, signing("first", &first), func(ctx context.Context, _ configmap.Watcher) *kcontroller.Impl {
				impl := generated(ctx, &kind{func(context.Context, *corev1.ConfigMap) error { neighbour.Add(1); return nil }})
				impl.Name = "neighbour" // The default has this package's underscore, which no Lease's name may.
				return impl
			})
			r.signed("first 1")
			clustertest.Eventually(t, "the stock controller to run", func() error {
				if neighbour.Load() == 0 {
					return errors.New("it has not")
				}
				return nil
			})
			if !elect {
				return
			}
			r.runStock(elect, signing("second", &second))
			r.put("config", "2")
			r.signed("first 2")
			if n := second.Load(); n > 0 {
				t.Errorf("the replica that leads nothing ran %d times", n)
			}
			stop()
			r.signed("second 2")
		})
	}
}

// TestAGuestKeepsItsGuarantees plays the stock elector's part, and is serial because the meter provider is a global.
func TestAGuestKeepsItsGuarantees(t *testing.T) {
	r := newSerialRig(t)
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	stuck, late := make(chan struct{}), make(chan error, 1)
	var scope *host.Scope
	guest := knative.Constructor(controller.Define("guest", func(ctx context.Context) (*controller.Controller, error) {
		scope = host.ScopeFrom(ctx)
		secrets, client := watch.For(ctx, secretinformer.Get(ctx)), kubeclient.Get(ctx).CoreV1().Secrets(r.Namespace)
		return controller.New(ctx, configmapinformer.Get(ctx), reconciler.Func[*corev1.ConfigMap](func(ctx context.Context, owner *corev1.ConfigMap) error {
			create := func(ctx context.Context) error {
				_, err := client.Create(ctx, child(owner), metav1.CreateOptions{})
				return err
			}
			if owner.Name == "stuck" {
				close(stuck)
				<-ctx.Done()
				late <- create(context.WithoutCancel(ctx))
				return nil
			}
			return threeChildren(ctx, owner, api{create: func() error { return create(ctx) }, children: func() (int, error) {
				found, err := secrets.List(ctx, owner.Namespace, labels.SelectorFromSet(child(owner).Labels))
				return len(found), err
			}})
		}))
	}))
	ctx := logging.WithLogger(injection.WithNamespaceScope(t.Context(), r.Namespace), zap.NewNop().Sugar())
	impl := guest(injection.WithConfig(ctx, r.Options().Config), nil)
	defer impl.WorkQueue().ShutDown()
	r.Host = scope.Host
	aware, bucket := impl.Reconciler.(kreconciler.LeaderAware), kreconciler.UniversalBucket()
	if err := aware.Promote(bucket, nil); err != nil {
		t.Fatal(err)
	}
	r.Settle()

	release := r.Wire.Lag("secrets")
	r.put("a", "1")
	r.Eventually("the first run", func() bool { return !r.status("a").Last.Started.IsZero() })
	r.put("a", "2")
	r.Eventually("the key to wait for the cache", func() bool { return r.status("a").State == loop.Waiting })
	release()
	r.Settle()

	r.put("stuck", "")
	r.Eventually("a run to hang", func() bool {
		select {
		case <-stuck:
			return true
		default:
			return false
		}
	})
	aware.Demote(bucket)
	if err := <-late; err == nil || !strings.Contains(err.Error(), "write refused") {
		t.Errorf("a write after the demotion gave %v", err)
	}
	if got := len(r.secrets()); got != 3 {
		t.Errorf("%d children, want 3", got)
	}
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(collected.ScopeMetrics, func(s metricdata.ScopeMetrics) bool {
		return slices.ContainsFunc(s.Metrics, func(m metricdata.Metrics) bool { return m.Name == "trimtab.reconcile" })
	}) {
		t.Error("the stock process's meter provider counted no reconcile")
	}
}
