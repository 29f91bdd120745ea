package caches

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Event is one change in a cache. Old is nil for a new object, and New for one that is gone.
type Event struct {
	Old, New kube.Object
	// Initial marks an object of the first list, and Resync an unchanged one that is delivered again.
	Initial, Resync bool
}

// Object returns the latest state that the event knows.
func (e Event) Object() kube.Object {
	if e.New != nil {
		return e.New
	}
	return e.Old
}

// Cache is the objects of one kind: one informer, or one for each of several namespaces.
type Cache struct {
	registry *Registry
	cluster  *kube.Cluster
	// spec is nil for an injected informer.
	spec   *Spec
	key    specKey
	parts  []*part
	ctx    context.Context
	stop   context.CancelFunc
	synced chan struct{}
	began  time.Time

	// opener made the cache, and controller reconciles its objects. Either may be nil.
	opener, controller *User
	// sharding is set as the cache starts, unless it is complete.
	sharding *sharding
	keepAll  atomic.Bool
	// byOwner is what the readers of children depend on.
	byOwner *FieldIndex

	keepManagedFields atomic.Bool
	// scope is learnt from discovery, or for an injected informer from its objects.
	scope atomic.Int32

	// Guarded by the registry's lock.
	refs int
	idle *time.Timer

	mu          sync.Mutex
	subscribers []func(Event)
	readers     readerIndex
	groups      []*Group
	waiters     map[cache.ObjectName][]*Barrier
	// troubled is closed, and replaced, whenever a part's problem changes.
	troubled chan struct{}
}

func (r *Registry) newCache(cluster *kube.Cluster) *Cache {
	c := &Cache{registry: r, cluster: cluster, synced: make(chan struct{}), troubled: make(chan struct{})}
	c.ctx, c.stop = context.WithCancel(r.ctx)
	return c
}

// Name is the kind, or for an injected informer the resource once that is known.
func (c *Cache) Name() string {
	if c.spec != nil {
		return c.spec.Kind.Kind
	}
	if at := c.parts[0].location.Load(); at != nil {
		return at.resource.Resource
	}
	return "an informer"
}

// Spec describes the cache, and is nil for an injected informer.
func (c *Cache) Spec() *Spec { return c.spec }

// Filtered reports whether objects can leave the cache without being deleted.
func (c *Cache) Filtered() bool {
	at := c.parts[0].location.Load()
	return at != nil && (!at.labels.Empty() || !at.fields.Empty())
}

// Cluster is where the objects come from.
func (c *Cache) Cluster() *kube.Cluster { return c.cluster }

// Informers returns the informers behind the cache.
func (c *Cache) Informers() []cache.SharedIndexInformer {
	informers := make([]cache.SharedIndexInformer, len(c.parts))
	for i, p := range c.parts {
		informers[i] = p.informer
	}
	return informers
}

// KeepManagedFields stops an injected informer from dropping them. Call it before the registry starts.
func (c *Cache) KeepManagedFields() { c.keepManagedFields.Store(true) }

// Subscribe calls f, in order and one at a time for each namespace, for every later event. f must not block.
func (c *Cache) Subscribe(f func(Event)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(slices.Clip(c.subscribers), f)
}

// Synced reports whether the first list has been delivered.
func (c *Cache) Synced() bool { return closed(c.synced) }

// Filled is closed once the first list has been delivered.
func (c *Cache) Filled() <-chan struct{} { return c.synced }

// Stopped reports whether the cache has ended. It never starts again.
func (c *Cache) Stopped() bool { return c.ctx.Err() != nil }

// AfterStop calls f, in a goroutine of its own, once the cache has ended.
func (c *Cache) AfterStop(f func()) { context.AfterFunc(c.ctx, f) }

func (c *Cache) start() {
	c.began = time.Now()
	c.shardIfPossible()
	for _, p := range c.parts {
		p.start()
	}
	go func() {
		for _, p := range c.parts {
			select {
			case <-p.filled:
				p.setProblem(nil)
			case <-c.ctx.Done():
				return
			}
		}
		close(c.synced)
		c.wakeRefused()
	}()
}

// Transform cuts an object down to what the cache holds of it.
func (c *Cache) Transform(obj kube.Object) kube.Object {
	if !c.keepManagedFields.Load() {
		obj.SetManagedFields(nil)
	}
	if c.spec != nil {
		return c.spec.transform(obj)
	}
	return obj
}

// dispatch wakes readers before it releases barriers, so that the echo of a write joins the reconcile that waited for it.
func (c *Cache) dispatch(e Event) {
	obj := e.Object()
	name := cache.MetaObjectToName(obj)
	var woken []*dependency
	var barriers []*Barrier
	var groups []*Group
	if c.spec == nil {
		c.setScope(name.Namespace != "")
	}

	c.mu.Lock()
	subscribers := c.subscribers
	if !e.Initial && !e.Resync {
		woken = c.readers.affected(name, e.Old, e.New)
		barriers, groups = c.waiters[name], c.groups
		delete(c.waiters, name)
	}
	c.mu.Unlock()

	for _, g := range groups {
		woken = append(woken, g.affected(name, e)...)
	}
	for _, f := range subscribers {
		f(e)
	}
	for _, d := range withoutFiltered(woken, e) {
		d.reader.Owner.Wake(Change{
			Kind: c.Name(), Namespace: name.Namespace, Name: name.Name, ResourceVersion: obj.GetResourceVersion(),
			UID: obj.GetUID(), Leaving: e.New == nil || obj.GetDeletionTimestamp() != nil,
		})
	}
	for _, b := range barriers {
		b.wake()
	}
}

// Lookup returns a held object without tracking the read or checking that the cache is filled.
func (c *Cache) Lookup(namespace, name string) (kube.Object, bool) {
	for _, p := range c.parts {
		if obj, ok := p.lookup(cache.ObjectName{Namespace: namespace, Name: name}); ok {
			return obj, true
		}
	}
	return nil, false
}

// Each visits every held object, in no order.
func (c *Cache) Each(visit func(kube.Object)) {
	for _, p := range c.parts {
		for _, item := range p.informer.GetStore().List() {
			visit(item.(kube.Object))
		}
	}
}

func labelsOf(obj metav1.Object) map[string]string {
	if obj == nil {
		return nil
	}
	return obj.GetLabels()
}
