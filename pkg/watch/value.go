package watch

import (
	"context"
	"sync/atomic"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Value is state from outside the cluster's objects, whose reads are tracked like a [Lister]'s. It is safe for
// concurrent use.
type Value[T any] struct {
	signal  caches.Signal
	current atomic.Pointer[T]
}

// NewValue returns a value whose name shows in triggers and in lists of dependencies.
func NewValue[T any](name string, initial T) *Value[T] {
	v := &Value[T]{signal: caches.Signal{Name: name}}
	v.current.Store(&initial)
	return v
}

// Get returns the latest value, which is shared and must not be changed.
func (v *Value[T]) Get(ctx context.Context) T {
	v.signal.Track(loop.ReaderFrom(ctx))
	return *v.current.Load()
}

// Set replaces the value whole, and reconciles every key that read the old one.
func (v *Value[T]) Set(value T) {
	v.current.Store(&value)
	v.signal.Fire()
}
