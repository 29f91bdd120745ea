package controllerruntime

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
)

// informer is one controller's view of a shared cache.
type informer struct {
	owner *hostedCache
	cache *caches.Cache

	mu            sync.Mutex
	registrations map[*registration]struct{}
}

var _ cache.Informer = (*informer)(nil)

// registration is a handler's place on each of a cache's informers.
type registration struct {
	informer *informer
	parts    []toolscache.ResourceEventHandlerRegistration
	// source is nil unless the handler is an event source's.
	source *sourceHandler
}

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{})
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	r := &registration{informer: i, source: i.owner.sources.adopt(i.cache, handler)}
	if r.source != nil {
		// A source asks for controller-runtime's global logger, which nobody need have set.
		handler, options.Logger = r.source, nil
	}
	for _, part := range i.cache.Informers() {
		added, err := part.AddEventHandlerWithOptions(handler, options)
		if err != nil {
			return nil, errors.Join(err, i.RemoveEventHandler(r))
		}
		r.parts = append(r.parts, added)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.registrations[r] = struct{}{}
	return r, nil
}

func (i *informer) RemoveEventHandler(handle toolscache.ResourceEventHandlerRegistration) (err error) {
	r, ok := handle.(*registration)
	if !ok || r.informer != i {
		return fmt.Errorf("the handler was not added to this informer of %s", i.cache.Name())
	}
	i.mu.Lock()
	delete(i.registrations, r)
	i.mu.Unlock()
	i.owner.sources.drop(r.source)
	for n, part := range r.parts {
		err = errors.Join(err, i.cache.Informers()[n].RemoveEventHandler(part))
	}
	return err
}

func (i *informer) removeHandlers() (err error) {
	i.mu.Lock()
	all := slices.Collect(maps.Keys(i.registrations))
	i.mu.Unlock()
	for _, r := range all {
		err = errors.Join(err, i.RemoveEventHandler(r))
	}
	return err
}

func (i *informer) AddIndexers(indexers toolscache.Indexers) (err error) {
	for _, part := range i.cache.Informers() {
		err = errors.Join(err, part.AddIndexers(indexers))
	}
	return err
}

func (i *informer) HasSynced() bool { return i.cache.Synced() }
func (i *informer) IsStopped() bool { return i.cache.Stopped() }

func (i *informer) HasSyncedChecker() toolscache.DoneChecker {
	return checker{i.cache.Name(), i.cache.Filled()}
}

// HasSynced does not wait for a source's handler, which gets the initial list from a replay. That spares a poll.
func (r *registration) HasSynced() bool {
	if r.source != nil {
		return r.informer.HasSynced()
	}
	return !slices.ContainsFunc(r.parts, func(part toolscache.ResourceEventHandlerRegistration) bool { return !part.HasSynced() })
}

func (r *registration) HasSyncedChecker() toolscache.DoneChecker {
	done := make(chan struct{})
	go func() {
		for _, part := range r.parts {
			select {
			case <-part.HasSyncedChecker().Done():
			case <-r.informer.owner.scope.Context().Done():
				return
			}
		}
		close(done)
	}()
	return checker{r.informer.cache.Name(), done}
}

type checker struct {
	name string
	done <-chan struct{}
}

func (c checker) Name() string          { return c.name }
func (c checker) Done() <-chan struct{} { return c.done }
