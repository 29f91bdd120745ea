package knative

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	knative "knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// never stands in for a resync period of zero. A tracker's lease is three periods, and one that has run out enqueues its
// key as soon as that key's reconcile renews it.
const never = 30 * 365 * 24 * time.Hour

// Define names a Knative controller, so that sharedmain can run it and reconcilertest can test it. It gets as many
// workers as its Impl's Concurrency. A Fatal on the constructor's logger panics instead of exiting, which makes it an
// error in the constructor, in a ConfigMap's observer and in a reconcile.
func Define(name string, constructor injection.ControllerConstructor) controller.Definition {
	return host.Define[controller.Definition](name, func(scope *host.Scope) error {
		b, err := bridge.New(scope, scheme.Scheme)
		if err != nil {
			return err
		}
		ctx := logging.WithLogger(scope.Context(), scope.Logger.WithOptions(zap.WithFatalHook(panicOnFatal{})).Sugar())
		if knative.GetResyncPeriod(ctx) == 0 {
			ctx = knative.WithResyncPeriod(ctx, never)
		}
		configs := &watcher{scope: scope}
		impl := constructor(knative.WithEventRecorder(ctx, b), configs)
		if impl == nil || impl.Reconciler == nil || reflect.ValueOf(impl.WorkQueue()).IsNil() {
			return errors.New("the constructor must return the result of a generated NewImpl, or of controller.NewContext")
		}
		if scope.ServesWebhooks() {
			// It needs no loop, since the process registers it.
			context.AfterFunc(ctx, impl.WorkQueue().ShutDown)
			configs.begin()
			return nil
		}
		scope.LegacyName = impl.Name
		spec, err := specOf(impl, b)
		err = errors.Join(err, check(impl.Reconciler), observe(scope, b, impl.Reconciler, &spec))
		if err == nil {
			err = b.Connect(spec)
		}
		if err == nil {
			err = divert(impl, b)
		}
		if err != nil {
			impl.WorkQueue().ShutDown()
			return err
		}
		for _, c := range scope.Caches.Required() {
			// Generated reconcilers read them to manage finalizers with server-side apply.
			if c.Spec() == nil {
				c.KeepManagedFields()
			}
		}
		configs.begin()
		awaitHandlers(scope, b)
		return nil
	})
}

type panicOnFatal struct{}

func (panicOnFatal) OnWrite(entry *zapcore.CheckedEntry, _ []zapcore.Field) { panic(entry.Message) }

// check refuses what a stock process would do for a reconciler, and this one does not.
func check(r knative.Reconciler) error {
	value := reflect.ValueOf(r)
	if has(value, "Path") && (has(value, "Admit") || has(value, "Convert")) {
		return fmt.Errorf("%T is a Knative webhook, which would never be served: pass it to Define in package adapter/knative/webhook", r)
	}
	return nil
}

func has(value reflect.Value, method string) bool {
	return value.IsValid() && value.MethodByName(method).IsValid()
}

func specOf(impl *knative.Impl, b *bridge.Bridge) (loop.Spec, error) {
	spec := loop.Spec{
		Workers: max(impl.Concurrency, 0),
		Reconcile: func(run *loop.Run) error {
			err := b.Outlive(run, func(ctx context.Context) error {
				return impl.Reconciler.Reconcile(ctx, cache.ObjectName(run.Key()).String())
			})
			if apierrors.IsConflict(err) {
				return bridge.Retry(err.Error()) // Knative retries these quietly.
			}
			return err
		},
		Promote: func(reconciler.Bucket, func(loop.Key)) error { return nil },
	}
	if aware, ok := impl.Reconciler.(reconciler.LeaderAware); ok {
		spec.Demote = aware.Demote
		spec.Promote = func(bucket reconciler.Bucket, enqueue func(loop.Key)) error {
			return aware.Promote(bucket, func(_ reconciler.Bucket, key loop.Key) { enqueue(key) })
		}
	}
	fastLane, err := fastLaneOf(impl.WorkQueue())
	if err == nil {
		spec.RateLimiter, err = limiterOf(*fastLane)
	}
	return spec, err
}
