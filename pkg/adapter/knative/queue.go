package knative

import (
	"context"
	"reflect"

	"k8s.io/client-go/util/workqueue"
	knative "knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/pkg/adapter/internal/bridge"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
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
				stock, reason = *inner, loop.Resync
				*inner = bridge.Queue[any]{Bridge: b, Key: keyOf}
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

func keyOf(item any) (loop.Key, bool) {
	key, ok := item.(loop.Key)
	return key, ok
}
