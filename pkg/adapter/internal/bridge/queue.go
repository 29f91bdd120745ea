package bridge

import (
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Queue is the producer's side of client-go's rate-limiting queue. The loop is the only consumer, and owns the backoff.
type Queue[T comparable] struct {
	Bridge *Bridge
	// Key reports false for an item that names no object, which is dropped.
	Key func(T) (loop.Key, bool)
}

// Add queues an item.
func (q Queue[T]) Add(item T) { q.AddAfter(item, 0) }

// AddAfter queues an item after a delay.
func (q Queue[T]) AddAfter(item T, delay time.Duration) {
	if key, ok := q.Key(item); ok {
		q.Bridge.Enqueue(key, loop.Enqueued, delay)
	}
}

// AddRateLimited queues an item after the delay of [Queue.When].
func (q Queue[T]) AddRateLimited(item T) { q.AddAfter(item, q.When(item)) }

// When asks the controller's own rate limiter. With none, it is the first backoff.
func (q Queue[T]) When(item T) time.Duration {
	if key, ok := q.Key(item); ok && q.Bridge.limiter != nil {
		return q.Bridge.limiter.When(key)
	}
	return loop.DefaultMinBackoff
}

// Len is how many keys wait for a worker.
func (q Queue[T]) Len() int { return q.Bridge.loop.Load().Depth() }

// NumRequeues is how many times in a row an item has been retried.
func (q Queue[T]) NumRequeues(item T) int {
	key, _ := q.Key(item)
	status, _, _ := q.Bridge.loop.Load().Inspect(key)
	return status.Failures
}

// ShuttingDown reports whether the host has stopped.
func (q Queue[T]) ShuttingDown() bool { return q.Bridge.Context().Err() != nil }

// Get hands out nothing, and returns when the host stops.
func (q Queue[T]) Get() (none T, shutdown bool) {
	<-q.Bridge.Context().Done()
	return none, true
}

// Done is for consumers, and so does nothing.
func (Queue[T]) Done(T) {}

// Forget does nothing: a reconcile that succeeds ends the backoff.
func (Queue[T]) Forget(T) {}

// ShutDown does nothing: the queue ends with the host.
func (Queue[T]) ShutDown() {}

// ShutDownWithDrain does nothing: the queue ends with the host.
func (Queue[T]) ShutDownWithDrain() {}
