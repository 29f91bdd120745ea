package bridge

import (
	"context"
	"errors"
	"sync/atomic"

	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// lifetime is how long the goroutines that a key's reconciles start may go on. It is not registered with a parent, which
// would keep one for every key that there has ever been.
type lifetime struct {
	context.Context
	cancel context.CancelCauseFunc
}

// Outlive calls reconcile with a context that does not end when it returns, as under Knative and controller-runtime,
// whose reconcilers leave goroutines running on it. It ends when a reconcile of the key times out, when the key is lost
// to another replica, or when the host stops.
func (b *Bridge) Outlive(run *loop.Run, reconcile func(context.Context) error) error {
	life := b.lifetimeOf(run.Key())
	ctx := &reconcileContext{Context: life, scope: b.scope.Context()}
	ctx.run.Store(run)
	stop := context.AfterFunc(run, func() { life.cancel(context.Cause(run)) })
	defer func() {
		if !stop() {
			life.cancel(context.Cause(run)) // The next reconcile must not find it still alive.
		}
		ctx.run.Store(nil)
	}()
	return reconcile(ctx)
}

func (b *Bridge) lifetimeOf(key loop.Key) lifetime {
	b.mu.Lock()
	defer b.mu.Unlock()
	if found, ok := b.lifetimes.Get(key); ok && found.(lifetime).Err() == nil {
		return found.(lifetime)
	}
	var life lifetime
	life.Context, life.cancel = context.WithCancelCause(context.Background())
	b.lifetimes.Add(key, life)
	return life
}

func (b *Bridge) endLifetimes(bucket reconciler.Bucket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range b.lifetimes.Keys() {
		if life, _ := b.lifetimes.Peek(key); bucket.Has(key.(loop.Key)) {
			life.(lifetime).cancel(nil)
			b.lifetimes.Remove(key)
		}
	}
}

// reconcileContext has the values of a reconcile while that lasts, and afterwards those of the controller.
type reconcileContext struct {
	context.Context
	run   atomic.Pointer[loop.Run]
	scope context.Context
}

func (c *reconcileContext) Value(key any) any {
	// The lifetime has only the value by which package context finds it.
	if value := c.Context.Value(key); value != nil {
		return value
	}
	if run := c.run.Load(); run != nil {
		return run.Value(key)
	}
	return c.scope.Value(key)
}

func (c *reconcileContext) Err() error {
	if errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}
