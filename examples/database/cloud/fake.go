package cloud

import (
	"context"
	"maps"
	"sync"
)

// Fake is a [Client] that keeps its buckets in memory.
type Fake struct {
	mu          sync.Mutex
	buckets     map[string]Bucket
	subscribers map[chan string]struct{}
}

// NewFake returns a store with no buckets.
func NewFake() *Fake {
	return &Fake{buckets: map[string]Bucket{}, subscribers: map[chan string]struct{}{}}
}

// Buckets returns them all, by name.
func (f *Fake) Buckets() map[string]Bucket {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.buckets)
}

// Get implements [Client].
func (f *Fake) Get(_ context.Context, name string) (Bucket, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	bucket, ok := f.buckets[name]
	if !ok {
		return Bucket{}, ErrNotFound
	}
	return bucket, nil
}

// Put implements [Client].
func (f *Fake) Put(_ context.Context, bucket Bucket) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.buckets[bucket.Name] = bucket
	f.publish(bucket.Name)
	return nil
}

// Delete implements [Client].
func (f *Fake) Delete(_ context.Context, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, ok := f.buckets[name]; !ok {
		return ErrNotFound
	}
	delete(f.buckets, name)
	f.publish(name)
	return nil
}

// Subscribe implements [Client].
func (f *Fake) Subscribe(ctx context.Context) (<-chan string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	events := make(chan string, 100)
	f.subscribers[events] = struct{}{}
	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.unsubscribe(events)
	})
	return events, nil
}

func (f *Fake) publish(name string) {
	for events := range f.subscribers {
		select {
		case events <- name:
		default:
			f.unsubscribe(events)
		}
	}
}

func (f *Fake) unsubscribe(events chan string) {
	if _, ok := f.subscribers[events]; ok {
		delete(f.subscribers, events)
		close(events)
	}
}
