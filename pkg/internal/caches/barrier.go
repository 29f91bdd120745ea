package caches

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// recheck catches what comes with no event for the awaited object: a bookmark, or a new list that skipped it.
const recheck = time.Second

// Barrier is what the caches have yet to show. It waits object by object: a filtered cache's overall version does not
// move for a write outside its selector, so that version can prove that a write was seen but never that it was not.
type Barrier struct {
	expected []expectation
	// unsure is what only the server can settle.
	unsure []liveList
	// gather lets other barriers share its lists: a replica gains its buckets one after another.
	gather bool
	signal chan struct{}
}

// expectation is a state that one informer must reach for one object.
type expectation struct {
	part *part
	name cache.ObjectName
	// owner is the UID in the label of a child that a list has shown.
	owner  string
	effect kube.Effect
	uid    types.UID
	// version is the one written, or for a Gone object one at which it was absent.
	version string
	// selected is whether the stored object belongs in this informer.
	selected bool
}

func asking(unsure []liveList, gather bool) *Barrier {
	return &Barrier{unsure: unsure, gather: gather, signal: make(chan struct{}, 1)}
}

// Behind returns a barrier for the writes that the user's caches do not show yet, or nil if they show them all.
func (u *User) Behind(writes []kube.Write) *Barrier {
	var b Barrier
	for _, c := range u.matching(func(c *Cache, _ bool) bool { return c.Synced() }) {
		for _, p := range c.parts {
			at := p.location.Load()
			for i := range writes {
				if w := &writes[i]; at != nil && w.Cluster == c.cluster && at.covers(w) {
					b.add(p, at, w)
				}
			}
		}
	}
	if len(b.expected)+len(b.unsure) == 0 {
		return nil
	}
	return &Barrier{expected: b.expected, unsure: b.unsure, signal: make(chan struct{}, 1)}
}

// BehindServer returns a barrier for all that the server holds now. Caches started on demand that are known to be
// failing are left out, so that one dead cluster does not block the rest.
func (u *User) BehindServer() *Barrier {
	b := asking(nil, true)
	for _, c := range u.matching(func(c *Cache, required bool) bool { return c.Synced() && (required || c.Problem() == nil) }) {
		for _, p := range c.parts {
			if at := p.location.Load(); at != nil {
				b.unsure = append(b.unsure, liveList{part: p, name: cache.ObjectName{Namespace: at.namespace}})
			}
		}
	}
	return b
}

func (at *location) covers(w *kube.Write) bool {
	return at.resource.GroupResource() == w.Resource.GroupResource() && (at.namespace == "" || at.namespace == w.Namespace)
}

func (b *Barrier) add(p *part, at *location, w *kube.Write) {
	name := cache.ObjectName{Namespace: w.Namespace, Name: w.Name}
	e := expectation{part: p, name: name, effect: w.Effect, uid: w.UID}
	sure := w.Effect != kube.Unknown
	if w.Effect == kube.Stored {
		e.version = w.ResourceVersion
		e.selected, sure = at.selects(w)
		if _, present := p.lookup(name); present || reached(p.version(), e.version) {
			sure = true
		}
	}
	switch s := (liveList{part: p, name: name}); {
	case !sure && !slices.Contains(b.unsure, s):
		b.unsure = append(b.unsure, s)
	case sure && (e.effect != kube.Stored || !e.met()):
		// A deletion is checked again after the writes before it, which may bring the object into the cache.
		if !e.met() || len(b.expected) > 0 {
			b.expected = append(b.expected, e)
		}
	}
}

// selects is unsure about fields other than the name and the namespace, which a write does not record.
func (at *location) selects(w *kube.Write) (selected, sure bool) {
	if !at.labels.Matches(labels.Set(w.Labels)) {
		return false, true
	}
	known := fields.Set{metav1.ObjectNameField: w.Name, "metadata.namespace": w.Namespace}
	for _, r := range at.fields.Requirements() {
		if !known.Has(r.Field) {
			return false, false
		}
	}
	return at.fields.Matches(known), true
}

func (p *part) version() string { return p.informer.GetStore().LastStoreSyncResourceVersion() }

func reached(have, want string) bool {
	order, err := resourceversion.CompareResourceVersion(have, want)
	return err == nil && order >= 0
}

func (e *expectation) met() bool {
	if e.part.cache.Stopped() || reached(e.part.version(), e.version) {
		return true
	}
	obj, present := e.part.lookup(e.name)
	if e.effect == kube.Stored {
		if !reached(e.version, e.version) {
			return true // Some aggregated APIs have versions with no order, which cannot be waited for.
		}
		return present && reached(obj.GetResourceVersion(), e.version) || !present && !e.selected
	}
	return !present || obj.GetUID() != e.uid || e.effect == kube.Deleted && obj.GetDeletionTimestamp() != nil
}

// Wait blocks until the caches show everything, or returns the error of ctx.
func (b *Barrier) Wait(ctx context.Context) error {
	if err := b.ask(ctx); err != nil {
		return err
	}
	ticker := time.NewTicker(recheck)
	defer ticker.Stop()
	for i := range b.expected {
		if err := b.await(ctx, &b.expected[i], ticker.C); err != nil {
			return err
		}
	}
	return nil
}

func (b *Barrier) await(ctx context.Context, e *expectation, tick <-chan time.Time) error {
	c := e.part.cache
	for !e.met() {
		c.mu.Lock()
		if c.waiters == nil {
			c.waiters = map[cache.ObjectName][]*Barrier{}
		}
		c.waiters[e.name] = append(c.waiters[e.name], b)
		c.mu.Unlock()
		if !e.met() {
			select {
			case <-b.signal:
			case <-tick:
			case <-ctx.Done():
			}
		}
		c.mu.Lock()
		if c.waiters[e.name] = slices.DeleteFunc(c.waiters[e.name], func(w *Barrier) bool { return w == b }); len(c.waiters[e.name]) == 0 {
			delete(c.waiters, e.name)
		}
		c.mu.Unlock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (b *Barrier) wake() {
	select {
	case b.signal <- struct{}{}:
	default:
	}
}
