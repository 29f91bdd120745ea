package caches

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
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
	// location is learnt from the informer's own requests, since a generated informer does not tell.
	location atomic.Pointer[location]
	// problem is guarded by the cache's lock.
	problem error

	indexMu sync.Mutex
	indexes map[string]bool
}

// location is what an informer asks the server for.
type location struct {
	resource  schema.GroupVersionResource
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

// start runs the informer, and returns a channel that is closed when its first list has been dispatched.
func (p *part) start() <-chan struct{} {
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
		return nil
	}
	go p.informer.RunWithContext(context.WithValue(p.cache.ctx, kube.CallerKey{}, p))
	return registration.HasSyncedChecker().Done()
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

func (p *part) Watching(t kube.Target, query url.Values, err error) {
	if at := p.location.Load(); at == nil || at.resource != t.Resource {
		labelSelector, labelErr := labels.Parse(query.Get("labelSelector"))
		fieldSelector, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
		if labelErr == nil && fieldErr == nil {
			p.location.Store(&location{t.Resource, t.Namespace, labelSelector, fieldSelector})
		}
	} else if p.cache.Synced() {
		p.cache.cluster.Doubt(t.Resource)
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w: grant list and watch on %s", err, t.Resource.GroupResource())
	}
	p.setProblem(err)
}

func (p *part) failed(ctx context.Context, _ *cache.Reflector, err error) {
	routine := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
	if ctx.Err() == nil && !routine {
		p.setProblem(err)
	}
}

// setProblem logs only when a watch starts to fail, fails in a new way, or recovers.
func (p *part) setProblem(err error) {
	c := p.cache
	c.mu.Lock()
	was := p.problem
	p.problem = err
	changed := (was == nil) != (err == nil) || refused(was) != refused(err) ||
		apierrors.IsForbidden(was) != apierrors.IsForbidden(err)
	if changed {
		close(c.troubled)
		c.troubled = make(chan struct{})
	}
	c.mu.Unlock()
	if !changed {
		return
	}

	log := c.registry.log.With(zap.String("watch", c.Name()))
	if c.cluster.Name != "" {
		log = log.With(zap.String("cluster", c.cluster.Name))
	}
	if err != nil {
		log.Warn("Cannot watch; trying until it works", zap.Error(err))
	} else {
		log.Info("Watching again")
	}
	// Reads of a filled cache have just begun, or ceased, to fail.
	if c.Synced() && refused(was) != refused(err) {
		c.wakeAll()
	}
}

// Problem says why the cache is not being kept up to date, or is nil.
func (c *Cache) Problem() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.parts {
		if p.problem != nil {
			return p.problem
		}
	}
	return nil
}

// refused tells a missing permission or CRD, which somebody must mend, from trouble that passes.
func refused(err error) bool {
	return err != nil && (apierrors.IsForbidden(err) || meta.IsNoMatchError(err))
}
