package controllerruntime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// discoveryPause is how often a watched kind is looked for while its scope is unknown.
const discoveryPause = time.Second

// hostedCache is controller-runtime's cache on top of the process's informers, which controllers share.
type hostedCache struct {
	scope     *host.Scope
	scheme    *runtime.Scheme
	sources   *sources
	narrowing narrowing
	// watchedOnly refuses a read that would start an informer.
	watchedOnly bool
	// hold lasts until the sources have started.
	hold *caches.Hold
	// keeper keeps running the caches that the controller does not wait for.
	keeper *caches.User

	mu        sync.Mutex
	informers map[shape]*informer
	// indexed has the indexes that were asked for in setup, when no request can be made.
	indexed map[shape]toolscache.Indexers
}

var _ cache.Cache = (*hostedCache)(nil)

// shape is a kind and the Go type that holds it.
type shape struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
}

func newCache(scope *host.Scope, options Options, s *sources) (*hostedCache, error) {
	n, err := newNarrowing(options)
	return &hostedCache{
		scope: scope, scheme: options.Scheme, sources: s, narrowing: n, watchedOnly: options.Cache.ReaderFailOnMissingInformer,
		hold: scope.Caches.Hold("its event sources"), keeper: scope.Host.Caches.NewUser(),
		informers: map[shape]*informer{}, indexed: map[shape]toolscache.Indexers{},
	}, err
}

func (c *hostedCache) shapeOf(obj runtime.Object) (shape, error) {
	kind, err := apiutil.GVKForObject(obj, c.scheme)
	if err != nil {
		return shape{}, err
	}
	return c.shapeLike(obj, kind)
}

// shapeLike gives a kind's shape in the family of an object or a list: unstructured, metadata-only or typed.
func (c *hostedCache) shapeLike(like runtime.Object, kind schema.GroupVersionKind) (shape, error) {
	switch like.(type) {
	case runtime.Unstructured:
		return shape{kind, reflect.TypeFor[unstructured.Unstructured]()}, nil
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return shape{kind, reflect.TypeFor[metav1.PartialObjectMetadata]()}, nil
	}
	obj, err := c.scheme.New(kind)
	if err != nil {
		return shape{}, err
	}
	return shape{kind, reflect.TypeOf(obj).Elem()}, nil
}

func (c *hostedCache) opened(s shape) *informer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.informers[s]
}

// open makes a request only to learn whether namespaces apply to a kind.
func (c *hostedCache) open(ctx context.Context, s shape) (*informer, error) {
	if i := c.opened(s); i != nil {
		return i, nil
	}
	example, ok := reflect.TypeAssert[kube.Object](reflect.New(s.goType))
	if !ok {
		return nil, fmt.Errorf("%s has no object metadata, so it cannot be cached", s.goType)
	}
	spec := &caches.Spec{Kind: s.kind, Example: example, ManagedFields: true}
	if c.narrowing.apply(spec, c.scope); len(spec.Namespaces) > 0 {
		resource, err := c.scope.Host.Cluster.Resource(ctx, s.kind)
		if err != nil {
			return nil, err
		}
		if !resource.Namespaced {
			spec.Namespaces = nil
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informers[s] == nil {
		c.keeper.Open(spec, true)
		c.informers[s] = &informer{owner: c, cache: c.scope.Caches.Open(spec, false), registrations: map[*registration]struct{}{}}
	}
	return c.informers[s], nil
}

// watch opens a cache that the controller cannot start without, unless it has started. It waits for a missing CRD.
func (c *hostedCache) watch(ctx context.Context, s shape) (*informer, error) {
	for failed := false; ; failed = true {
		i, err := c.open(ctx, s)
		starting := !c.sources.started.Load()
		if err == nil && starting {
			c.scope.Caches.Open(i.cache.Spec(), true)
		}
		if err != nil || failed {
			c.hold.Explain(err)
		}
		if err == nil || !starting || c.scope.Building() {
			return i, err
		}
		select {
		case <-time.After(discoveryPause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (c *hostedCache) GetInformer(ctx context.Context, obj client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	s, err := c.shapeOf(obj)
	if err != nil {
		// A source would only tell controller-runtime's global logger.
		c.hold.Explain(fmt.Errorf("cannot watch %T; add it to Options.Scheme: %w", obj, err))
		return nil, err
	}
	return c.getInformer(ctx, s, options)
}

func (c *hostedCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, options ...cache.InformerGetOption) (cache.Informer, error) {
	s, err := c.shapeLike(nil, kind)
	if err != nil {
		return nil, err
	}
	return c.getInformer(ctx, s, options)
}

func (c *hostedCache) getInformer(ctx context.Context, s shape, options []cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.watch(ctx, s)
	if err != nil {
		return nil, err
	}
	chosen := cache.InformerGetOptions{BlockUntilSynced: new(true)}
	for _, option := range options {
		option(&chosen)
	}
	if *chosen.BlockUntilSynced && !c.scope.Building() && !filled(ctx, i.cache) {
		return nil, fmt.Errorf("waiting for the first list of %s: %w", s.kind.Kind, errors.Join(ctx.Err(), i.cache.Problem()))
	}
	return i, nil
}

func filled(ctx context.Context, c *caches.Cache) bool {
	select {
	case <-c.Filled():
		return true
	case <-ctx.Done():
		return false
	}
}

// RemoveInformer ends this controller's events. The informer goes on, since others may share it.
func (c *hostedCache) RemoveInformer(_ context.Context, obj client.Object) error {
	s, err := c.shapeOf(obj)
	if i := c.opened(s); i != nil {
		return i.removeHandlers()
	}
	return err
}

// Start only waits: the process runs the informers.
func (*hostedCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync waits for the caches that the controller cannot start without.
func (c *hostedCache) WaitForCacheSync(ctx context.Context) bool {
	c.mu.Lock()
	informers := slices.Collect(maps.Values(c.informers))
	c.mu.Unlock()
	required := c.scope.Caches.Required()
	return !slices.ContainsFunc(informers, func(i *informer) bool {
		return slices.Contains(required, i.cache) && !filled(ctx, i.cache)
	})
}
