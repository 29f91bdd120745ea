package caches

import (
	"slices"

	"k8s.io/client-go/tools/cache"
)

// Group lets a reader depend on one list in any number of caches for the cost of one dependency. A cache joins at its
// first read, and all of them keep running until the group has no reader.
type Group struct {
	// signal has every dependency, and its lock guards the rest.
	signal  Signal
	readers readerIndex
	members map[*Cache]struct{}
}

// NewGroup returns a group whose name shows in triggers and in lists of dependencies.
func NewGroup(name string) *Group {
	g := &Group{members: map[*Cache]struct{}{}}
	g.signal.Name, g.signal.group = name, g
	return g
}

// join comes after the dependency is registered, and before the read.
func (g *Group) join(c *Cache) {
	g.signal.mu.Lock()
	defer g.signal.mu.Unlock()
	if _, joined := g.members[c]; joined || len(g.signal.readers) == 0 || !c.registry.retain(c) {
		return
	}
	g.members[c] = struct{}{}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groups = append(slices.Clip(c.groups), g)
}

// remove is called with the signal's lock held, once the signal has dropped d.
func (g *Group) remove(d *dependency) {
	g.readers.remove(d)
	if len(g.signal.readers) > 0 {
		return
	}
	for c := range g.members {
		c.mu.Lock()
		c.groups = slices.DeleteFunc(slices.Clone(c.groups), func(other *Group) bool { return other == g })
		c.mu.Unlock()
		c.registry.release(c)
	}
	clear(g.members)
}

func (g *Group) affected(name cache.ObjectName, e Event) []*dependency {
	g.signal.mu.Lock()
	defer g.signal.mu.Unlock()
	return g.readers.affected(name, e.Old, e.New)
}

func (c *Cache) wakeGroups() {
	c.mu.Lock()
	groups := c.groups
	c.mu.Unlock()
	for _, g := range groups {
		g.signal.Fire()
	}
}
