package runner

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// cacheGuard notices changes to cached objects, by keeping a copy of each from before any reconcile could see it.
type cacheGuard struct {
	*env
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
func (g *cacheGuard) check(watched []*caches.Cache, all bool) {
	if g.plan.Waives(trace.CachesUntouched) {
		return
	}
	g.sweeps++
	if g.copies == nil {
		g.copies, g.known = map[kube.Object]guarded{}, map[*caches.Cache]bool{}
	}
	for _, c := range watched {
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
	for obj, entry := range g.copies {
		gone := entry.sweep != g.sweeps
		if (all || gone) && !reflect.DeepEqual(entry.copy, runtime.Object(obj)) {
			g.findMutation(entry.cache, entry.copy, obj)
			gone = true
		}
		if gone {
			delete(g.copies, obj)
		}
	}
}

// adopt covers a cache that the last reconcile started, and so read before there was a copy: it asks the server.
func (g *cacheGuard) adopt(watched []*caches.Cache) {
	if g.known == nil {
		return
	}
	for _, c := range watched {
		if g.known[c] || c.Spec() == nil {
			continue
		}
		stored := map[string]*object{}
		for _, obj := range g.clusters.Objects {
			if obj.GroupVersionKind() == c.Spec().Kind {
				stored[string(obj.GetUID())+obj.GetResourceVersion()] = obj
			}
		}
		c.Each(func(obj kube.Object) {
			original, _ := c.Spec().Example.DeepCopyObject().(kube.Object)
			if live := stored[string(obj.GetUID())+obj.GetResourceVersion()]; live == nil || objects.DecodeInto(live, original) != nil {
				return
			}
			original = c.Transform(original)
			original.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
			if !equality.Semantic.DeepEqual(original, obj) {
				g.findMutation(c, original, obj)
			}
		})
	}
}

func (g *cacheGuard) findMutation(c *caches.Cache, original runtime.Object, obj kube.Object) {
	id := objects.ID{Cluster: c.Cluster().Name, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	id.Kind.Kind = c.Name()
	if kind, err := g.plan.KindOf(obj); err == nil {
		id.Kind = kind.GroupKind()
	}
	if diff := compare.Objects(original, obj); diff != "" {
		g.findings.Addf(trace.CachesUntouched, "the cached %s was changed in place; DeepCopy it first (-cached +now):\n%s", id, diff)
	}
}
