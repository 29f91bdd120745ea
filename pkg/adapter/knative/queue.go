package knative

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"
	"unsafe"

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

// divert sends all that is enqueued on impl to the loop.
//
// Knative merges its two lanes before anything can read them. But its queue takes fast and delayed keys through an
// exported embedded field, and slow ones past it: with that field replaced, whatever still comes out is slow. If a later
// Knative lacks the field, every key comes out, and takes the fast lane.
func divert(impl *knative.Impl, b *bridge.Bridge) {
	stock, reason := impl.WorkQueue(), loop.Enqueued
	if outer := reflect.Indirect(reflect.ValueOf(stock)); outer.Kind() == reflect.Struct {
		if field := outer.FieldByName("TypedRateLimitingInterface"); field.CanSet() {
			if inner, ok := reflect.TypeAssert[*workqueue.TypedRateLimitingInterface[any]](field.Addr()); ok {
				ours := bridge.Queue[any]{Bridge: b, Key: keyOf}
				wrapped := workqueue.NewTypedRateLimitingQueueWithConfig(ours, workqueue.TypedRateLimitingQueueConfig[any]{DelayingQueue: ours})
				if was := *inner; swap(inner, wrapped) {
					stock, reason = was, loop.Resync
				}
			}
		}
	}
	context.AfterFunc(b.Context(), stock.ShutDown)
	go func() {
		for {
			item, shutdown := stock.Get()
			if shutdown {
				return
			}
			stock.Done(item)
			if key, ok := keyOf(item); ok {
				b.Enqueue(key, reason, 0)
			}
		}
	}()
}

// swap replaces an interface's value with a pointer of the same type, and refuses any other. A goroutine that the
// constructor started may be reading the field. An assignment writes two words, and could show it one queue's methods
// with the other's data. This writes one, so each key reaches a whole queue, and both lead to the loop.
func swap(field *workqueue.TypedRateLimitingInterface[any], with workqueue.TypedRateLimitingInterface[any]) bool {
	value := reflect.ValueOf(with)
	if value.Kind() != reflect.Pointer || value.Type() != reflect.TypeOf(*field) {
		return false
	}
	words := (*[2]unsafe.Pointer)(unsafe.Pointer(field))
	atomic.StorePointer(&words[1], value.UnsafePointer())
	return true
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
