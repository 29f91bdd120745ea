package knative

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"go.uber.org/zap"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	knative "knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// observing is a generated reconciler, which calls ObserveKind for a key that it does not lead.
type observing interface {
	knative.Reconciler
	IsLeaderFor(loop.Key) bool
}

// observer reconciles the keys that other replicas lead, one at a time. They stay out of the loop, whose metrics, fence and
// debug endpoint are about the keys that it leads.
type observer struct {
	reconciler observing
	// leadership holds a promotion back while a key is observed. Generated code decides for itself whether it leads, and
	// would otherwise call ReconcileKind here, outside the fence.
	leadership sync.Mutex
	queue      workqueue.TypedRateLimitingInterface[loop.Key]
}

// observe starts an observer if the author's reconciler has ObserveKind, and there can be other replicas.
func observe(scope *host.Scope, b *bridge.Bridge, r knative.Reconciler, spec *loop.Spec) error {
	generated, ok := r.(observing)
	if !ok || spec.Demote == nil {
		return nil
	}
	if observes, err := hasObserveKind(r); !observes || scope.Host.Elect == nil {
		return err
	}
	o := &observer{reconciler: generated, queue: workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[loop.Key](loop.DefaultMinBackoff, loop.DefaultMaxBackoff))}
	context.AfterFunc(scope.Context(), o.queue.ShutDown)
	b.Tap = o.queue.AddAfter
	promote, demote := spec.Promote, spec.Demote
	spec.Promote = func(bucket reconciler.Bucket, enqueue func(loop.Key)) error {
		o.leadership.Lock()
		defer o.leadership.Unlock()
		return promote(bucket, enqueue)
	}
	spec.Demote = func(bucket reconciler.Bucket) {
		demote(bucket)
		// What changed while the term drained was neither reconciled nor observed.
		b.EachPending(func(key loop.Key) {
			if bucket.Has(key) {
				o.queue.Add(key)
			}
		})
	}
	scope.Go(o.work)
	return nil
}

// hasObserveKind looks at the author's reconciler inside a generated one.
func hasObserveKind(r knative.Reconciler) (bool, error) {
	value := reflect.Indirect(reflect.ValueOf(r))
	if value.Kind() != reflect.Struct || value.Type().Name() != "reconcilerImpl" {
		return false, nil
	}
	inner := value.FieldByName("reconciler")
	if inner.Kind() != reflect.Interface {
		return false, fmt.Errorf("cannot tell whether %T calls ObserveKind: generate it again with %s", r, supported)
	}
	return has(inner.Elem(), "ObserveKind"), nil
}

func (o *observer) work(ctx context.Context) {
	for {
		key, shutdown := o.queue.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		err := o.run(ctx, key)
		requeue, delay := knative.IsRequeueKey(err)
		failed := err != nil && !requeue && !knative.IsSkipKey(err)
		if failed && o.queue.NumRequeues(key) == 0 {
			logging.FromContext(ctx).Errorw("ObserveKind failed", zap.Stringer("key", key), zap.Error(err))
		}
		if failed && !knative.IsPermanentError(err) {
			o.queue.AddRateLimited(key)
		} else if o.queue.Forget(key); requeue {
			o.queue.AddAfter(key, delay)
		}
		o.queue.Done(key)
	}
}

func (o *observer) run(ctx context.Context, key loop.Key) (err error) {
	o.leadership.Lock()
	defer o.leadership.Unlock()
	if o.reconciler.IsLeaderFor(key) {
		return nil
	}
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, loop.DefaultTimeout)
	defer cancel()
	return o.reconciler.Reconcile(ctx, cache.ObjectName(key).String())
}
