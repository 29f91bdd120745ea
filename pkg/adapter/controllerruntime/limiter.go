package controllerruntime

import (
	"reflect"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// limiterOf returns nil for controller-runtime's defaults, with its priority queue and without.
func limiterOf(l rateLimiter) workqueue.TypedRateLimiter[loop.Key] {
	if reflect.DeepEqual(l, workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, 1000*time.Second)) ||
		reflect.DeepEqual(l, workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()) {
		return nil
	}
	return limiter{l}
}

type limiter struct{ of rateLimiter }

func (l limiter) When(key loop.Key) time.Duration { return l.of.When(requestOf(key)) }
func (l limiter) Forget(key loop.Key)             { l.of.Forget(requestOf(key)) }
func (l limiter) NumRequeues(key loop.Key) int    { return l.of.NumRequeues(requestOf(key)) }

func requestOf(key loop.Key) reconcile.Request { return reconcile.Request{NamespacedName: key} }
