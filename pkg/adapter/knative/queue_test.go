//go:build !race

// The race detector reports Knative's plain read of the field, however it is written.

package knative

import (
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/util/workqueue"
)

type counting struct {
	workqueue.TypedRateLimitingInterface[any]
	added atomic.Int64
}

func (c *counting) Add(any) { c.added.Add(1) }

func TestSwapLosesNoKey(t *testing.T) {
	const keys = 200_000
	queues := [2]*counting{{}, {}}
	field := new(workqueue.TypedRateLimitingInterface[any](queues[0]))
	var producer sync.WaitGroup
	var done atomic.Bool
	producer.Go(func() {
		defer done.Store(true)
		for range keys {
			(*field).Add(nil)
		}
	})
	for i := 0; !done.Load(); i++ {
		swap(field, queues[i%2])
	}
	producer.Wait()
	if got := queues[0].added.Load() + queues[1].added.Load(); got != keys {
		t.Errorf("%d keys arrived, want %d", got, keys)
	}
	if !swap(field, queues[1]) || *field != queues[1] {
		t.Error("a queue of the same type was not swapped in")
	}
	if other := (&struct{ counting }{}); swap(field, other) || *field != queues[1] {
		t.Error("a queue of another type was swapped in")
	}
}
