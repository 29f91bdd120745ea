// Package bridge is what the adapters share: it puts a loop behind the queue and the event recorder that another
// framework's controller expects.
//
//   - A key that is enqueued while another replica leads it, or whose reconcile asked for another, is offered again when its
//     bucket is gained. The newest [MaxPending] such keys are kept.
//   - An Event about the object of a key that is being reconciled is that reconcile's. Any other is sent at once, within a rate.
package bridge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/simplelru"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// MaxPending bounds the keys that are remembered for a later promotion.
const MaxPending = 1 << 16

// Bridge is one adapted controller's way to its loop.
type Bridge struct {
	// Tap, if set before the first Enqueue, is told of each, whichever replica leads the key.
	Tap func(key loop.Key, delay time.Duration)

	scope  *host.Scope
	scheme *runtime.Scheme
	// limiter is nil unless the controller has one of its own.
	limiter workqueue.TypedRateLimiter[loop.Key]
	// loop is nil until Connect, since a controller wants its recorder before it tells how it is to be run.
	loop   atomic.Pointer[loop.Loop]
	strays *rate.Limiter
	// stirred is set by each Enqueue.
	stirred atomic.Bool

	mu      sync.Mutex
	pending *simplelru.LRU
	running map[loop.Key]*loop.Run
	// lifetimes has those of the newest MaxPending keys. One that is dropped goes on until the process exits.
	lifetimes *simplelru.LRU
}

// New returns a bridge that finds the kinds of Events' objects in scheme.
func New(scope *host.Scope, scheme *runtime.Scheme) (*Bridge, error) {
	scope.Adapted = true
	pending, pendingErr := simplelru.NewLRU(MaxPending, nil)
	lifetimes, lifetimesErr := simplelru.NewLRU(MaxPending, nil)
	return &Bridge{
		scope: scope, scheme: scheme, strays: rate.NewLimiter(strayRate, strayBurst),
		pending: pending, lifetimes: lifetimes, running: map[loop.Key]*loop.Run{},
	}, errors.Join(pendingErr, lifetimesErr)
}

// Connect makes the scope's loop.
func (b *Bridge) Connect(spec loop.Spec) error {
	reconcile, promote, demote := spec.Reconcile, spec.Promote, spec.Demote
	spec.Adapted, b.limiter = true, spec.RateLimiter
	spec.Reconcile = func(run *loop.Run) error {
		settled := false
		b.begin(run)
		defer func() { b.end(run, settled) }()
		err := reconcile(run)
		if settled = err == nil; settled && b.limiter != nil {
			b.limiter.Forget(run.Key()) // The loop forgets only what its own retries have counted.
		}
		return err
	}
	spec.Promote = func(bucket reconciler.Bucket, enqueue func(loop.Key)) error {
		b.EachPending(enqueue)
		return promote(bucket, enqueue)
	}
	spec.Demote = func(bucket reconciler.Bucket) {
		b.endLifetimes(bucket)
		if demote != nil {
			demote(bucket)
		}
	}
	context.AfterFunc(b.scope.Context(), func() { b.endLifetimes(reconciler.UniversalBucket()) })
	l, err := b.scope.NewLoop(b.scope.Context(), spec)
	b.loop.Store(l)
	return err
}

// EachPending calls f for each key that was enqueued and has not been finished here.
func (b *Bridge) EachPending(f func(loop.Key)) {
	b.mu.Lock()
	keys := b.pending.Keys()
	b.mu.Unlock()
	for _, key := range keys {
		f(key.(loop.Key))
	}
}

func (b *Bridge) begin(run *loop.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending.Remove(run.Key())
	b.running[run.Key()] = run
}

func (b *Bridge) end(run *loop.Run, settled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.running, run.Key())
	if !settled {
		b.pending.Add(run.Key(), nil)
	}
}

// Enqueue queues a key, after a delay if that is above zero. Call it after Connect.
func (b *Bridge) Enqueue(key loop.Key, reason loop.Reason, delay time.Duration) {
	b.stirred.Store(true)
	b.mu.Lock()
	b.pending.Add(key, nil)
	b.mu.Unlock()
	if b.Tap != nil {
		b.Tap(key, delay)
	}
	if delay > 0 {
		b.loop.Load().EnqueueAfter(key, delay)
	} else {
		b.loop.Load().Enqueue(key, loop.Trigger{Reason: reason})
	}
}

// Stirred reports whether a key has been enqueued since the last call.
func (b *Bridge) Stirred() bool { return b.stirred.Swap(false) }

// Context ends when the host stops.
func (b *Bridge) Context() context.Context { return b.scope.Context() }

// Retry is an error that asks for another reconcile after a backoff, and is no failure.
type Retry string

func (r Retry) Error() string { return string(r) }

// Is gives a Retry the loop's verdict on a stale cache, which is the one wanted.
func (Retry) Is(target error) bool { return target == kube.ErrStale }
