package caches

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// evictDelay lets buckets that are lost together share one eviction, and spares a process that is exiting.
const evictDelay = time.Second

// Children describes a cache of one controller's children, which is read by owner and so can be sharded.
type Children struct {
	// Label has the owner's UID.
	Label string
	// Owner is the key that a child probably belongs to. Without one the child is held.
	Owner func(kube.Object) (key types.NamespacedName, ok bool)
	// Evicted is called after children have left the cache with no event.
	Evicted func(*Cache)
}

// sharding is what the parts of a sharded cache share.
type sharding struct {
	user *User
	// For the controller's own objects there is no Label, and each is its own Owner.
	Children
	// mu is held to turn objects into stubs or back, and shared by a read that has found none in its way.
	mu sync.RWMutex
}

func ownKey(obj kube.Object) (types.NamespacedName, bool) {
	return cache.MetaObjectToName(obj).AsNamespacedName(), true
}

// ownerUID is empty unless the cache is one of children.
func (s *sharding) ownerUID(obj kube.Object) string {
	if s == nil || s.Label == "" {
		return ""
	}
	return obj.GetLabels()[s.Label]
}

// buckets are those whose objects a user holds. A value never changes, and nil has every key.
type buckets struct{ kept []*reconciler.Bucket }

func (b *buckets) has(key types.NamespacedName) bool {
	return b == nil || slices.ContainsFunc(b.kept, func(bucket *reconciler.Bucket) bool { return (*bucket).Has(key) })
}

// share is a user's part of the objects.
type share struct {
	buckets atomic.Pointer[buckets]
	// owners is the cache of the controller's own objects, if it is a native one.
	owners   *Cache
	evicting atomic.Bool
}

// Own tells which cache has the objects that the user reconciles. Call it before the registry starts.
func (u *User) Own(c *Cache) {
	u.share.owners = c
	if c.controller != nil {
		c.KeepAll()
	}
	c.controller = u
}

// Divide makes the user's sharded caches hold only what [User.Keep] asks for. Call it before the registry starts.
func (u *User) Divide() { u.share.buckets.Store(&buckets{}) }

// Keep holds the objects of a bucket from now until release is called. [User.CatchUp] fetches the earlier ones.
func (u *User) Keep(bucket reconciler.Bucket) (release func()) {
	if u.share.buckets.Load() == nil {
		return func() {}
	}
	change := func(edit func([]*reconciler.Bucket) []*reconciler.Bucket) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.share.buckets.Store(&buckets{edit(slices.Clone(u.share.buckets.Load().kept))})
	}
	change(func(kept []*reconciler.Bucket) []*reconciler.Bucket { return append(kept, &bucket) })
	return func() {
		change(func(kept []*reconciler.Bucket) []*reconciler.Bucket {
			return slices.DeleteFunc(kept, func(other *reconciler.Bucket) bool { return other == &bucket })
		})
		if !u.share.evicting.Swap(true) {
			time.AfterFunc(evictDelay, u.evict)
		}
	}
}

func (u *User) evict() {
	u.share.evicting.Store(false)
	for _, c := range u.matching(func(c *Cache, _ bool) bool { return !c.Stopped() && c.Synced() && c.sharding != nil }) {
		for _, p := range c.parts {
			p.store.evict()
		}
		if c.sharding.Evicted != nil {
			c.sharding.Evicted(c)
		}
	}
}

// CatchUp blocks until the user's caches show what the server now has for a bucket that it keeps. If ctx ends first,
// the bucket's own objects still arrive later, as events.
func (u *User) CatchUp(ctx context.Context, bucket reconciler.Bucket) error {
	var owners, others []liveList
	var children []*part
	for _, q := range u.BehindServer().unsure {
		switch c := q.part.cache; {
		case c == u.share.owners:
			owners = append(owners, q)
		case u.share.owners != nil && q.part.store.hasStubs():
			children = append(children, q.part)
		default:
			others = append(others, q)
		}
	}
	var group errgroup.Group
	group.Go(func() error { return asking(others, true).Wait(ctx) })
	group.Go(func() error {
		if err := asking(owners, true).Wait(ctx); err != nil {
			u.share.owners.refill()
			return err
		}
		return asking(u.childLists(children, bucket), true).Wait(ctx)
	})
	return group.Wait()
}

// childLists asks each part for the children of every owner in a bucket, since the watch may not have shown them all yet.
func (u *User) childLists(parts []*part, bucket reconciler.Bucket) (lists []liveList) {
	if len(parts) == 0 {
		return nil
	}
	u.share.owners.Each(func(owner kube.Object) {
		if key, _ := ownKey(owner); bucket.Has(key) {
			for _, p := range parts {
				lists = append(lists, liveList{part: p, owner: string(owner.GetUID())})
			}
		}
	})
	return lists
}

// KeepAll says that something other than its own controller reads the cache, which is then complete. If it has
// started already, the next read fills it.
func (c *Cache) KeepAll() {
	c.keepAll.Store(true)
}

// shardIfPossible decides, as a cache starts, whether it is sharded. Adapters ask for managedFields, and may come later
// for the informer itself.
func (c *Cache) shardIfPossible() {
	switch {
	case c.spec == nil:
		return
	case c.spec.Children != nil:
		c.sharding = &sharding{user: c.opener, Children: *c.spec.Children}
	case c.controller == c.opener && !c.keepAll.Load() && !c.spec.ManagedFields:
		c.sharding = &sharding{user: c.controller, Children: Children{Owner: ownKey}}
	default:
		return
	}
	for _, p := range c.parts {
		p.store = newStore(p)
	}
}

// refill fetches, in the background and until it succeeds, whatever is a stub and should be held.
func (c *Cache) refill() {
	go func() { _ = asking(c.missing("", (*store).hasStubs), true).Wait(c.ctx) }()
}

// missing returns a list for each part that lacks something: an owner's children, or with no owner everything.
func (c *Cache) missing(owner string, lacks func(*store) bool) (lists []liveList) {
	for _, p := range c.parts {
		if at := p.location.Load(); at != nil && lacks(p.store) {
			lists = append(lists, liveList{part: p, name: cache.ObjectName{Namespace: at.namespace}, owner: owner})
		}
	}
	return lists
}

// lockComplete returns once no stub could match a read, and keeps it so until unlockComplete. A read that is not for one
// owner's children makes the cache complete for good.
func (c *Cache) lockComplete(ctx context.Context, owner string) error {
	s := c.sharding
	if s == nil {
		return nil
	}
	if owner == "" {
		c.KeepAll()
	}
	var deadline time.Time
	for {
		s.mu.RLock()
		lists := c.missing(owner, func(st *store) bool { return st.stubs.match(owner) })
		if len(lists) == 0 {
			return nil
		}
		s.mu.RUnlock()
		if deadline.IsZero() {
			deadline = time.Now().Add(fillWait)
		}
		if err := c.fetch(ctx, lists, deadline); err != nil {
			return err
		}
	}
}

func (c *Cache) unlockComplete() {
	if c.sharding != nil {
		c.sharding.mu.RUnlock()
	}
}

func (c *Cache) fetch(ctx context.Context, lists []liveList, deadline time.Time) error {
	if err := c.Problem(); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	switch err := asking(lists, false).Wait(ctx); {
	case c.Stopped():
		return ErrStopped
	case err != nil:
		return fmt.Errorf("waiting for a list of %s: %w", c.Name(), kube.ErrStale)
	}
	return nil
}
