package caches

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"
)

// User is one controller's share of a registry. Only the caches that it uses can block it.
type User struct {
	registry *Registry
	share    share

	mu sync.RWMutex
	// used is true for the caches that the controller cannot start without.
	used map[*Cache]bool
	// holds has the problem of each, or nil.
	holds map[*Hold]error
}

// NewUser returns a user of no cache.
func (r *Registry) NewUser() *User {
	return &User{registry: r, used: map[*Cache]bool{}, holds: map[*Hold]error{}}
}

// Inject returns the cache over a generated informer, which then runs for the life of the process.
func (u *User) Inject(informer cache.SharedIndexInformer) *Cache {
	r := u.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.injected[informer.GetIndexer()]
	if !ok {
		c = r.newCache(r.home)
		c.refs = 1
		c.parts = []*part{{cache: c, informer: informer}}
		r.injected[informer.GetIndexer()] = c
		if r.started {
			c.start()
		}
	}
	u.use(c, !r.started)
	return c
}

// Open returns the cache that spec describes, making it if need be. A pinned cache runs for the life of the process;
// any other runs while a [Reader] depends on it.
func (u *User) Open(spec *Spec, pinned bool) *Cache {
	r := u.registry
	key := spec.key(r.home)
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.owned[key]
	if !ok {
		c = r.newOwned(spec, key)
		c.opener = u
		r.owned[key] = c
		if r.started {
			c.start()
		}
	} else if spec.Children == nil {
		c.KeepAll()
	}
	if pinned {
		c.refs++
		c.idle = nil
	} else if !ok {
		r.lingerIfUnused(c)
	}
	u.use(c, pinned)
	return c
}

func (u *User) use(c *Cache, required bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	was, ok := u.used[c]
	if !ok {
		c.AfterStop(func() {
			u.mu.Lock()
			defer u.mu.Unlock()
			delete(u.used, c)
		})
	}
	u.used[c] = was || required
}

// Required returns the caches that the controller cannot start without.
func (u *User) Required() []*Cache {
	return u.matching(func(_ *Cache, required bool) bool { return required })
}

func (u *User) matching(keep func(c *Cache, required bool) bool) []*Cache {
	u.mu.RLock()
	defer u.mu.RUnlock()
	var found []*Cache
	for c, required := range u.used {
		if keep(c, required) {
			found = append(found, c)
		}
	}
	return found
}

func (u *User) held() map[*Hold]error {
	u.mu.RLock()
	defer u.mu.RUnlock()
	return maps.Clone(u.holds)
}

// WaitSynced blocks until every hold has been released, and every required cache filled.
func (u *User) WaitSynced(ctx context.Context) error {
	await := func(done <-chan struct{}) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	awaitHolds := func() {
		for h := range u.held() {
			await(h.released)
		}
	}
	// Whatever holds the user may open more caches, and what a cache first lists may bring another hold.
	awaitHolds()
	for _, c := range u.Required() {
		await(c.synced)
	}
	awaitHolds()
	return ctx.Err()
}

// Failing reports whether a required cache or a hold has a problem, and is not just slow.
func (u *User) Failing() bool {
	for _, problem := range u.held() {
		if problem != nil {
			return true
		}
	}
	return slices.ContainsFunc(u.Required(), func(c *Cache) bool { return c.Problem() != nil })
}

// Problems says, in a stable order, what is held, and why required caches are not filled or are being refused.
func (u *User) Problems() []string {
	var problems []string
	for h, problem := range u.held() {
		problems = append(problems, cmp.Or(problem, fmt.Errorf("waiting for %s", h.what)).Error())
	}
	for _, c := range u.Required() {
		switch err := c.Problem(); {
		case err != nil && (!c.Synced() || refused(err)):
			problems = append(problems, err.Error())
		case !c.Synced():
			problems = append(problems, fmt.Sprintf("waiting for the first list of %s", c.Name()))
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}
