package knative

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"k8s.io/client-go/util/workqueue"
	knative "knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// A controller's handlers count as through with the initial list after a lull, or at the latest after maxLulls tries.
const (
	lull     = 5 * time.Millisecond
	maxLulls = 200
)

// supported names the version whose private types the adapter reads.
const supported = "the knative.dev/pkg that Trimtab's go.mod requires, v0.0.0-20261106011441-a8ce7f3f6f84"

// divert sends all that is enqueued on impl to the loop.
//
// Knative merges its two lanes before anything can read them. But its queue takes fast and delayed keys through an
// exported embedded field, and slow ones past it: with that field replaced, whatever still comes out is slow.
func divert(impl *knative.Impl, b *bridge.Bridge) error {
	fastLane, err := fastLaneOf(impl.WorkQueue())
	if err != nil {
		return err
	}
	stock, ours := *fastLane, bridge.Queue[any]{Bridge: b, Key: keyOf}
	// The new value has the old one's dynamic type. So a goroutine that the constructor started, and that enqueues just
	// now, finds one whole queue or the other, and both lead to the loop.
	*fastLane = workqueue.NewTypedRateLimitingQueueWithConfig(ours, workqueue.TypedRateLimitingQueueConfig[any]{DelayingQueue: ours})
	context.AfterFunc(b.Context(), stock.ShutDown)
	go func() {
		for {
			item, shutdown := stock.Get()
			if shutdown {
				return
			}
			stock.Done(item)
			if key, ok := keyOf(item); ok {
				b.Enqueue(key, loop.Resync, 0)
			}
		}
	}()
	return nil
}

type queue = workqueue.TypedRateLimitingInterface[any]

func fastLaneOf(stock queue) (*queue, error) {
	if outer := reflect.Indirect(reflect.ValueOf(stock)); outer.Kind() == reflect.Struct {
		if field := outer.FieldByName("TypedRateLimitingInterface"); field.CanSet() {
			if inner, ok := reflect.TypeAssert[*queue](field.Addr()); ok {
				return inner, nil
			}
		}
	}
	return nil, fmt.Errorf("cannot take keys from a %T: the adapter supports %s", stock, supported)
}

// awaitHandlers keeps the controller from starting while its handlers still enqueue the initial list, which they do as
// fresh changes. Those keys then come back through Promote, in the slow lane. An informer does not tell when other
// people's handlers have caught up, and guessing too early costs only that order.
func awaitHandlers(scope *host.Scope, b *bridge.Bridge) {
	required, done := scope.Caches.Required(), scope.Context().Done()
	hold := scope.Caches.Hold("its event handlers")
	go func() {
		for _, c := range required {
			select {
			case <-c.Filled():
			case <-done:
				return
			}
		}
		b.Stirred()
		for range maxLulls {
			select {
			case <-time.After(lull):
			case <-done:
				return
			}
			if !b.Stirred() {
				break
			}
		}
		hold.Release()
	}()
}

func keyOf(item any) (loop.Key, bool) {
	key, ok := item.(loop.Key)
	return key, ok
}
