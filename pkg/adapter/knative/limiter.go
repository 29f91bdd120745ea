package knative

import (
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// limiter is the rate limiter of an Impl, which keeps it private. So this has a copy of the Impl's queue, and takes the
// place of the delaying queue inside that to learn each delay.
type limiter struct {
	workqueue.TypedDelayingInterface[any]
	queue queue

	mu    sync.Mutex
	delay time.Duration
}

// limiterOf returns nil if the controller has Knative's default.
func limiterOf(stock queue) (workqueue.TypedRateLimiter[loop.Key], error) {
	l := &limiter{}
	original := reflect.Indirect(reflect.ValueOf(stock))
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	inner := copied.Elem().FieldByName("TypedDelayingInterface")
	if !inner.CanSet() {
		return nil, fmt.Errorf("cannot take the rate limiter from a %T: the adapter supports %s", stock, supported)
	}
	inner.Set(reflect.ValueOf(l))
	l.queue = copied.Interface().(queue)
	byDefault := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[any](), workqueue.TypedRateLimitingQueueConfig[any]{DelayingQueue: l})
	if reflect.DeepEqual(l.queue, byDefault) {
		return nil, nil
	}
	return l, nil
}

func (l *limiter) AddAfter(_ any, delay time.Duration) { l.delay = delay }

func (l *limiter) When(key loop.Key) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue.AddRateLimited(key)
	return l.delay
}

func (l *limiter) Forget(key loop.Key)          { l.queue.Forget(key) }
func (l *limiter) NumRequeues(key loop.Key) int { return l.queue.NumRequeues(key) }
