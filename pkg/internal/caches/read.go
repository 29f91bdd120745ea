package caches

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// fillWait is how long a read holds its worker for a cache that has just been started.
const fillWait = 2 * time.Second

// maxLabelIndexes bounds the memory that indexes take. Selectors on further sets of keys scan their namespace.
const maxLabelIndexes = 16

// ErrStopped is the answer of a cache that has ended. Opening its spec again gives a new one.
var ErrStopped = errors.New("the cache has stopped")

// Get returns a shared object, or a NotFound error. r depends on it either way.
func (c *Cache) Get(ctx context.Context, r *Reader, namespace, name string) (kube.Object, error) {
	return View{Cache: c}.Get(ctx, r, namespace, name)
}

// Require returns nil once the cache can be read. Otherwise r is woken when it can.
func (c *Cache) Require(ctx context.Context, r *Reader) error {
	return c.readable(ctx, r.depend(query{cache: c}, nil), "")
}

// Get is [Cache.Get] with the view's filter.
func (v View) Get(ctx context.Context, r *Reader, namespace, name string) (kube.Object, error) {
	c := v.Cache
	d := r.depend(query{cache: c, filter: v.Filter, name: cache.ObjectName{Namespace: namespace, Name: name}}, nil)
	if err := c.readable(ctx, d, namespace); err != nil {
		return nil, err
	}
	if err := c.lockComplete(ctx, ""); err != nil {
		return nil, err
	}
	defer c.unlockComplete()
	if obj, ok := c.Lookup(namespace, name); ok {
		return obj, nil
	}
	resource := schema.GroupResource{Resource: c.Name()}
	if at := c.parts[0].location.Load(); at != nil {
		resource = at.resource.GroupResource()
	}
	return nil, apierrors.NewNotFound(resource, name)
}

// List returns the shared objects that match, sorted by namespace and name. An empty namespace means all. r depends on
// whatever matches now or later.
func List[T kube.Object](ctx context.Context, c *Cache, r *Reader, namespace string, selector labels.Selector) ([]T, error) {
	return ListView[T](ctx, View{Cache: c}, r, namespace, selector)
}

// ListView is [List] with a view's filter.
func ListView[T kube.Object](ctx context.Context, v View, r *Reader, namespace string, selector labels.Selector) ([]T, error) {
	if _, selectable := selector.Requirements(); !selectable {
		return nil, nil
	}
	text := selector.String()
	s := r.selection(v.listQuery(namespace, text))
	if s == nil {
		s = &labelSelection{selector, shapeOf(selector)}
	}
	c := v.Cache
	d := r.depend(v.listQuery(namespace, text), s)
	if d != nil && v.Group != nil {
		// The group is also woken when the cache has filled.
		v.Group.join(c)
		d = nil
	}
	if err := c.readable(ctx, d, namespace); err != nil {
		return nil, err
	}
	if err := c.lockComplete(ctx, ""); err != nil {
		return nil, err
	}
	defer c.unlockComplete()
	var found []T
	for _, p := range c.parts {
		for _, item := range p.candidates(namespace, s.shape) {
			obj, ok := item.(T)
			if !ok {
				return nil, fmt.Errorf("the cache of %s holds %T, not %T", c.Name(), item, obj)
			}
			if (namespace == "" || obj.GetNamespace() == namespace) && s.selector.Matches(labels.Set(obj.GetLabels())) {
				found = append(found, obj)
			}
		}
	}
	sortByName(found)
	return found, nil
}

func sortByName[T kube.Object](objects []T) { slices.SortFunc(objects, compareNames) }

func compareNames[T kube.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// readable refuses a read whose answer could be a false "there is none".
func (c *Cache) readable(ctx context.Context, d *dependency, namespace string) error {
	if c.spec != nil && namespace != "" && len(c.spec.Namespaces) > 0 && !slices.Contains(c.spec.Namespaces, namespace) {
		return fmt.Errorf("the cache of %s covers the namespaces %v, not %q", c.Name(), c.spec.Namespaces, namespace)
	}
	if c.Stopped() {
		return ErrStopped
	}
	if c.Synced() {
		return c.Refusal()
	}
	err := c.AwaitFilled(ctx)
	if err == nil || d == nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Synced() {
		return nil
	}
	if c.readers.refused == nil {
		c.readers.refused = map[*dependency]struct{}{}
	}
	c.readers.refused[d] = struct{}{}
	return err
}

// AwaitFilled waits a short while for the first list, and not at all once the cache is known to have a problem.
func (c *Cache) AwaitFilled(ctx context.Context) error {
	c.registry.mu.Lock()
	started := c.registry.started
	c.registry.mu.Unlock()
	if !started {
		return fmt.Errorf("the cache of %s cannot be read in a constructor: informers start after it returns", c.Name())
	}
	// The wait counts from the cache's start, so a hanging server costs it once and not for every key.
	timer := time.NewTimer(fillWait - time.Since(c.began))
	defer timer.Stop()
	for !c.Synced() {
		c.mu.Lock()
		troubled := c.troubled
		c.mu.Unlock()
		if err := c.Problem(); err != nil {
			return err
		}
		select {
		case <-c.synced:
		case <-troubled:
		case <-timer.C:
			return fmt.Errorf("waiting for the first list of %s: %w", c.Name(), kube.ErrStale)
		case <-c.ctx.Done():
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// candidates returns a superset of the objects in a namespace that have a shape.
func (p *part) candidates(namespace string, s shape) []any {
	indexer := p.informer.GetIndexer()
	if index, ok := p.labelIndex(namespace != "", s.keys); ok {
		var found []any
		for _, value := range s.values {
			items, _ := indexer.ByIndex(index, namespace+value)
			if found == nil {
				found = items
			} else {
				found = append(found, items...)
			}
		}
		return found
	}
	if namespace != "" {
		if items, err := indexer.ByIndex(cache.NamespaceIndex, namespace); err == nil {
			return items
		}
	}
	return indexer.List()
}

type labelIndex struct {
	namespaced bool
	keys, name string
}

// labelIndex names the index over a shape's keys, adding it on first use.
func (p *part) labelIndex(namespaced bool, keys string) (string, bool) {
	if keys == "" {
		return "", false
	}
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	i := slices.IndexFunc(p.indexes, func(x labelIndex) bool { return x.namespaced == namespaced && x.keys == keys })
	if i >= 0 {
		return p.indexes[i].name, true
	}
	if len(p.indexes) >= maxLabelIndexes {
		return "", false
	}
	name := "labels:" + keys
	if namespaced {
		name = "namespace," + name
	}
	err := p.informer.AddIndexers(cache.Indexers{name: func(item any) ([]string, error) {
		obj := item.(kube.Object)
		value, ok := valueOf(keys, obj.GetLabels())
		if !ok {
			return nil, nil
		}
		if namespaced {
			value = obj.GetNamespace() + value
		}
		return []string{value}, nil
	}})
	if err != nil {
		return "", false
	}
	p.indexes = append(p.indexes, labelIndex{namespaced, keys, name})
	return name, true
}
