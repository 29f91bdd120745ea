package controllerruntime

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// supported names the versions whose controllers have the fields of [stockController].
const supported = "controller-runtime v0.24 and v0.25"

// forever is a source's time to start. A missing CRD is waited for, not given up on.
const forever = 100 * 365 * 24 * time.Hour

type (
	queue       = workqueue.TypedRateLimitingInterface[reconcile.Request]
	rateLimiter = workqueue.TypedRateLimiter[reconcile.Request]
)

// stockController is what the builder hands to a manager. Its type is internal, but these fields of it are exported,
// and taking them is what spares SetupWithManager any change. Its own workers are never started.
type stockController struct {
	warmup      func(context.Context) error
	do          reconcile.Reconciler
	logger      *func(*reconcile.Request) logr.Logger
	newQueue    *func(string, rateLimiter) queue
	limiter     *rateLimiter
	workers     *int
	timeout     *time.Duration
	syncTimeout *time.Duration
	warm        **bool
}

// isController is true whatever the type of the controller's requests.
func isController(r manager.Runnable) bool {
	value := reflect.ValueOf(r)
	return value.MethodByName("Reconcile").IsValid() && value.MethodByName("Watch").IsValid() && value.MethodByName("GetLogger").IsValid()
}

func newStockController(r manager.Runnable) (*stockController, error) {
	public, ok := r.(ctrl.Controller)
	if !ok {
		return nil, fmt.Errorf("%T does not take reconcile.Request: keys are a namespace and a name", r)
	}
	if !needsLeader(r) {
		return nil, errors.New("a controller with NeedLeaderElection false cannot be hosted: a key is reconciled only on the replica that leads it")
	}
	c, value := &stockController{do: public}, reflect.Indirect(reflect.ValueOf(r))
	warmer, ok := r.(interface{ Warmup(context.Context) error })
	ok = ok && value.Kind() == reflect.Struct &&
		field(value, "LogConstructor", &c.logger) && field(value, "NewQueue", &c.newQueue) && field(value, "RateLimiter", &c.limiter) &&
		field(value, "MaxConcurrentReconciles", &c.workers) && field(value, "ReconciliationTimeout", &c.timeout) &&
		field(value, "CacheSyncTimeout", &c.syncTimeout) && field(value, "EnableWarmup", &c.warm)
	if !ok {
		return nil, fmt.Errorf("%T cannot be hosted: it must come from the builder or controller.New of %s", r, supported)
	}
	c.warmup = warmer.Warmup
	return c, nil
}

func field[T any](value reflect.Value, name string, into **T) (ok bool) {
	if f := value.FieldByName(name); f.CanSet() {
		*into, ok = reflect.TypeAssert[*T](f.Addr())
	}
	return ok
}

func (c *stockController) spec(b *bridge.Bridge) loop.Spec {
	return loop.Spec{Workers: *c.workers, Timeout: max(*c.timeout, 0), RateLimiter: limiterOf(*c.limiter), Reconcile: func(run *loop.Run) error {
		if *c.timeout > 0 {
			return c.reconcile(run, run.Key()) // With a timeout, controller-runtime also ends the context on return.
		}
		return b.Outlive(run, func(ctx context.Context) error { return c.reconcile(ctx, run.Key()) })
	}}
}

// startSources returns once they are synced.
func (c *stockController) startSources(ctx context.Context, q queue) error {
	*c.newQueue = func(string, rateLimiter) queue { return q }
	*c.syncTimeout, *c.warm = forever, new(true)
	return c.warmup(ctx)
}

func (c *stockController) reconcile(ctx context.Context, key loop.Key) error {
	request, id := requestOf(key), uuid.NewUUID()
	ctx = logr.NewContext(context.WithValue(ctx, reconcileIDKey, id), (*c.logger)(&request).WithValues("reconcileID", id))
	result, err := c.do.Reconcile(ctx, request)
	switch {
	case errors.Is(err, reconcile.TerminalError(nil)):
		return reconciler.Permanent(err)
	case err != nil:
		return err
	case result.RequeueAfter > 0:
		return reconciler.RequeueAfter(result.RequeueAfter)
	case result.Requeue: //nolint:staticcheck // Existing reconcilers still return it.
		return bridge.Retry("requeue with backoff")
	}
	return nil
}

// reconcileIDKey is learnt from the function that reads it, since nothing exported sets it.
var reconcileIDKey = func() any {
	spy := &keySpy{Context: context.Background()}
	ctrl.ReconcileIDFromContext(spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
