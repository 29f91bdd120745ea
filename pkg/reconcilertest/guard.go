package reconcilertest

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// cacheGuard notices changes to cached objects, by keeping a copy of each from before any reconcile could see it.
type cacheGuard struct {
	copies map[kube.Object]guarded
	known  map[*caches.Cache]bool
	sweeps int
}

type guarded struct {
	cache *caches.Cache
	copy  runtime.Object
	sweep int
}

// check copies the objects that are new, and compares those that have left their cache, or all.
func (g *cacheGuard) check(r *run, all bool) {
	if r.waived[CachesUntouched] != "" {
		return
	}
	if g.sweeps++; g.copies == nil {
		g.copies, g.known = map[kube.Object]guarded{}, map[*caches.Cache]bool{}
	}
	for _, p := range r.processes() {
		for _, c := range p.Caches.All() {
			g.known[c] = c.Synced()
			c.Each(func(obj kube.Object) {
				entry, ok := g.copies[obj]
				if !ok {
					entry = guarded{cache: c, copy: obj.DeepCopyObject()}
				}
				entry.sweep = g.sweeps
				g.copies[obj] = entry
			})
		}
	}
	for obj, entry := range g.copies {
		gone := entry.sweep != g.sweeps
		if (all || gone) && !reflect.DeepEqual(entry.copy, runtime.Object(obj)) {
			r.findMutation(entry.cache, entry.copy, obj)
			gone = true
		}
		if gone {
			delete(g.copies, obj)
		}
	}
}

// adopt covers a cache that the last reconcile started, and so read before there was a copy: it asks the server.
func (g *cacheGuard) adopt(r *run) {
	if g.known == nil || r.controllers.stopped {
		return
	}
	for _, c := range r.controllers.Caches.All() {
		if g.known[c] || c.Spec() == nil {
			continue
		}
		stored := map[string]*object{}
		for _, cluster := range r.allClusters() {
			for _, obj := range cluster.snapshot() {
				if obj.GroupVersionKind() == c.Spec().Kind {
					stored[string(obj.GetUID())+obj.GetResourceVersion()] = obj
				}
			}
		}
		c.Each(func(obj kube.Object) {
			original, _ := c.Spec().Example.DeepCopyObject().(kube.Object)
			if live := stored[string(obj.GetUID())+obj.GetResourceVersion()]; live == nil || decodeInto(live, original) != nil {
				return
			}
			original = c.Transform(original)
			original.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
			if !equality.Semantic.DeepEqual(original, obj) {
				r.findMutation(c, original, obj)
			}
		})
	}
}

func (r *run) findMutation(c *caches.Cache, original runtime.Object, obj kube.Object) {
	id := identity{cluster: c.Cluster().Name, namespace: obj.GetNamespace(), name: obj.GetName()}
	id.kind.Kind = c.Name()
	if kind, err := r.options.kindOf(obj); err == nil {
		id.kind = kind.GroupKind()
	}
	if diff := compare.Objects(original, obj); diff != "" {
		r.find(CachesUntouched, fmt.Sprintf("the cached %s was changed in place; DeepCopy it first (-cached +now):\n%s", id, diff))
	}
}
