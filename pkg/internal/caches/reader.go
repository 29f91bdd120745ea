package caches

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Change names what woke a reader. It has only a Kind unless one object changed.
type Change struct {
	Kind, Namespace, Name, ResourceVersion string

	UID types.UID
	// Leaving is set if the object is terminating, or has left the cache.
	Leaving bool
	// For the key's own object, Edited is set if it has a new generation, and StatusOnly if just its status is new.
	Edited, StatusOnly bool
}

// Reader holds the dependencies of one key. A dependency is registered before the read that it stands for, so no
// change can fall between the two. The zero value with an Owner is ready, and a nil Reader tracks nothing.
type Reader struct {
	// Owner is woken, with no lock of this package held.
	Owner interface{ Wake(Change) }

	mu   sync.Mutex
	open bool
	run  uint64
	// dependencies are in the order of their first reads. Runs tend to repeat it, so next is tried first.
	dependencies []*dependency
	next         int
	// index exists only past maxScanned, since a map takes several times the memory of a few dependencies.
	index map[query]*dependency
}

const maxScanned = 32

// query identifies a dependency: on a signal, on an object, or on a list in name.Namespace.
type query struct {
	signal *Signal
	cache  *Cache
	name   cache.ObjectName
	list   bool
	// field is set for a list by an index, and text is then the value. Otherwise that is the label selector.
	field  *FieldIndex
	text   string
	filter *Filter
}

type dependency struct {
	query
	reader *Reader
	// selection is nil unless the query is a list by labels.
	selection *labelSelection
	// run is the last one that made this read.
	run uint64
}

// Begin starts a reconcile.
func (r *Reader) Begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open, r.next = true, 0
	r.run++
}

// End drops the dependencies that the reconcile did not renew. Reads are not tracked until the next reconcile.
func (r *Reader) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = false
	r.dependencies = slices.DeleteFunc(r.dependencies, func(d *dependency) bool {
		if d.run != r.run {
			delete(r.index, d.query)
			d.unregister()
		}
		return d.run != r.run
	})
	if len(r.dependencies) <= maxScanned {
		r.index = nil
	}
}

// Drop removes every dependency.
func (r *Reader) Drop() {
	r.Begin()
	r.End()
}

// depend renews or adds a dependency. It returns nil if the read is not tracked, or the cache has stopped.
func (r *Reader) depend(q query, selection *labelSelection) *dependency {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.open {
		return nil
	}
	d := r.find(q)
	if d == nil {
		d = &dependency{query: q, reader: r, selection: selection}
		if !d.register() {
			return nil
		}
		r.add(d)
	}
	d.run = r.run
	return d
}

// selection returns what an earlier run prepared for a list, or nil.
func (r *Reader) selection(q query) *labelSelection {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.next
	d := r.find(q)
	if r.next = next; d == nil {
		return nil
	}
	return d.selection
}

func (r *Reader) find(q query) *dependency {
	i := r.next
	if i >= len(r.dependencies) || r.dependencies[i].query != q {
		if r.index != nil {
			return r.index[q]
		}
		if i = slices.IndexFunc(r.dependencies, func(d *dependency) bool { return d.query == q }); i < 0 {
			return nil
		}
	}
	r.next = i + 1
	return r.dependencies[i]
}

func (r *Reader) add(d *dependency) {
	if r.dependencies = append(r.dependencies, d); r.index != nil {
		r.index[d.query] = d
	} else if len(r.dependencies) > maxScanned {
		r.index = make(map[query]*dependency, len(r.dependencies))
		for _, d := range r.dependencies {
			r.index[d.query] = d
		}
	}
}

func (d *dependency) register() bool {
	if d.signal != nil {
		d.signal.add(d)
		return true
	}
	if !d.cache.registry.retain(d.cache) {
		return false
	}
	d.cache.mu.Lock()
	defer d.cache.mu.Unlock()
	d.cache.readers.add(d)
	return true
}

func (d *dependency) unregister() {
	if d.signal != nil {
		d.signal.remove(d)
		return
	}
	d.cache.mu.Lock()
	d.cache.readers.remove(d)
	d.cache.mu.Unlock()
	d.cache.registry.release(d.cache)
}

// Describe lists the dependencies for people, sorted.
func (r *Reader) Describe() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	described := make([]string, 0, len(r.dependencies))
	for _, d := range r.dependencies {
		described = append(described, d.String())
	}
	slices.Sort(described)
	return described
}

func (q query) String() string {
	var kind, cluster string
	switch {
	case q.signal != nil && !q.list:
		return q.signal.Name
	case q.signal != nil:
		kind = q.signal.Name
	case q.cache.spec != nil:
		kind, cluster = q.cache.spec.Kind.GroupKind().String(), q.cache.cluster.Name
	default:
		kind = q.cache.Name()
	}
	text := kind + " " + q.name.String()
	if q.list {
		text = "list of " + kind
		if q.name.Namespace != "" {
			text += " in " + q.name.Namespace
		}
		if q.field != nil {
			text += " with " + q.field.Name + "=" + q.text
		} else if q.text != "" {
			text += " with " + q.text
		}
	}
	if cluster != "" {
		text = fmt.Sprintf("%s on cluster %s", text, cluster)
	}
	return text
}

func (c *Cache) wakeAll() {
	c.mu.Lock()
	woken := c.readers.all()
	c.mu.Unlock()
	wake(woken, Change{Kind: c.Name()})
	c.wakeGroups()
}

func (c *Cache) wakeRefused() {
	c.mu.Lock()
	woken := slices.Collect(maps.Keys(c.readers.refused))
	c.readers.refused = nil
	c.mu.Unlock()
	wake(woken, Change{Kind: c.Name()})
	c.wakeGroups()
}

func wake(dependencies []*dependency, change Change) {
	for _, d := range dependencies {
		d.reader.Owner.Wake(change)
	}
}
