package caches

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Hold is something other than a cache that a user cannot work without. Until it is released it counts as a required
// cache that is not filled, so it delays the start and shows in [User.Problems].
type Hold struct {
	user  *User
	cache *Cache
}

// Hold makes the user wait for what is named.
func (u *User) Hold(what string) *Hold {
	c := u.registry.newCache(u.registry.home)
	c.spec = &Spec{Kind: schema.GroupVersionKind{Kind: what}}
	// The informer never runs. It is there so that the cache reads as empty.
	c.parts = []*part{{cache: c, informer: cache.NewSharedIndexInformer(&cache.ListWatch{}, nil, 0, nil)}}
	u.use(c, true)
	return &Hold{u, c}
}

// Explain says why the hold needs a person, and not just time. nil takes that back.
func (h *Hold) Explain(problem error) {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	h.cache.parts[0].problem = problem
}

// Release ends the hold. Later calls do nothing.
func (h *Hold) Release() {
	h.user.mu.Lock()
	defer h.user.mu.Unlock()
	if !h.cache.Synced() {
		delete(h.user.used, h.cache)
		close(h.cache.synced)
		h.cache.stop()
	}
}

// Filled is closed once the first list has been delivered.
func (c *Cache) Filled() <-chan struct{} { return c.synced }

// AfterStart calls f in a goroutine of its own once the registry runs, and never if it ends first.
func (r *Registry) AfterStart(f func()) {
	// A cache with no informer is filled as soon as it starts.
	c := r.newCache(r.home)
	c.spec, c.key = &Spec{}, specKey{}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.started {
		c.start()
	} else if first, ok := r.owned[c.key]; ok {
		c.stop()
		c = first
	} else {
		r.owned[c.key] = c
	}
	go func() {
		select {
		case <-c.synced:
			r.mu.Lock()
			r.remove(c)
			r.mu.Unlock()
			f()
		case <-r.ctx.Done():
		}
	}()
}
