package caches

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// part is one informer of a cache.
type part struct {
	cache    *Cache
	informer cache.SharedIndexInformer
	// source is nil for an injected informer, and store unless the cache is sharded.
	source *source
	store  *store
	// location is learnt from the informer's own requests, since a generated informer does not tell.
	location atomic.Pointer[location]
	// filled is closed when the first list has been dispatched.
	filled <-chan struct{}

	// Guarded by the cache's lock.
	problem error
	// stopRecovery is set while the part is being compared with the server, after a refusal has ended.
	stopRecovery context.CancelFunc
	// nextBatch has not started yet, and lastBatch is the latest of all.
	nextBatch, lastBatch *batch

	indexMu      sync.Mutex
	indexes      []labelIndex
	fieldIndexes map[*FieldIndex]string
}

// location is what an informer asks the server for.
type location struct {
	resource  schema.GroupVersionResource
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

// context ends with the cache, and makes the part the [kube.Watcher] of a request.
func (p *part) context() context.Context { return context.WithValue(p.cache.ctx, kube.CallerKey{}, p) }

func (p *part) start() {
	ctx := p.context()
	if p.store != nil {
		p.filled = p.store.filled
		go p.store.run(ctx)
		return
	}
	// These two fail only on an informer that somebody else has started, which then keeps its own settings.
	_ = p.informer.SetWatchErrorHandlerWithContext(p.failed)
	_ = p.informer.SetTransform(func(item any) (any, error) {
		if obj, ok := item.(kube.Object); ok {
			return p.cache.Transform(obj), nil
		}
		return item, nil
	})
	registration, err := p.informer.AddEventHandler(p)
	if err != nil {
		go p.setProblem(err)
		return
	}
	p.filled = registration.HasSyncedChecker().Done()
	go p.informer.RunWithContext(ctx)
}

func (p *part) OnAdd(item any, initial bool) {
	p.cache.dispatch(Event{New: item.(kube.Object), Initial: initial})
}

func (p *part) OnUpdate(before, after any) {
	e := Event{Old: before.(kube.Object), New: after.(kube.Object)}
	e.Resync = e.Old.GetResourceVersion() == e.New.GetResourceVersion()
	p.cache.dispatch(e)
}

func (p *part) OnDelete(item any) {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	if obj, ok := item.(kube.Object); ok {
		p.cache.dispatch(Event{Old: obj})
	}
}

func (p *part) lookup(name cache.ObjectName) (kube.Object, bool) {
	item, ok, _ := p.informer.GetStore().GetByKey(name.String())
	if !ok {
		return nil, false
	}
	return item.(kube.Object), true
}

func (*part) Controller() string { return kube.Shared }

func (p *part) Pause(ctx context.Context, attempt int) error {
	return p.cache.registry.pause(ctx, attempt)
}

func (p *part) Asking(t kube.Target, query url.Values) {
	if at := p.location.Load(); at != nil && at.resource == t.Resource {
		if p.cache.Synced() {
			p.cache.cluster.MarkStale(t.Resource)
		}
		return
	}
	labelSelector, labelErr := labels.Parse(query.Get("labelSelector"))
	fieldSelector, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if labelErr == nil && fieldErr == nil {
		p.location.Store(&location{t.Resource, t.Namespace, labelSelector, fieldSelector})
	}
}
