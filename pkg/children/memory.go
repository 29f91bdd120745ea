package children

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// owners is what a process keeps of each owner between and during its reconciles. Most owners need none of it.
type owners struct {
	mu sync.RWMutex
	// active has the reconciles that are in progress.
	active map[types.UID]*state
	// terminating has whether each terminating owner was ever seen with the orphan finalizer.
	terminating map[types.UID]bool
	children    map[types.UID]map[childKey]memory
}

type childKey struct {
	set, cluster string
	ownership.ID
}

// memory is about one child, and outlasts its object. Losing it costs some requests.
type memory struct {
	repairs   apply.History
	contested bool
	// absent is set once the server has confirmed that the child does not exist.
	absent bool
	// conflict is the last one, if only a change to the object, which had the version conflictAt, can end it.
	conflict   *ConflictError
	conflictAt string
	job        jobMemory
}

// observe sees every event of the controller's own objects.
func (g *setGroup) observe(e caches.Event) {
	g.inventories.Observe(e.Object())
	gone := e.Old != nil && (e.New == nil || e.New.GetUID() != e.Old.GetUID())
	terminating := e.New != nil && ownership.Terminating(e.New)
	if !gone && !terminating {
		return
	}
	o := &g.owners
	o.mu.Lock()
	defer o.mu.Unlock()
	if gone {
		delete(o.active, e.Old.GetUID())
		delete(o.terminating, e.Old.GetUID())
		delete(o.children, e.Old.GetUID())
	}
	if terminating {
		// The finalizer may be gone again before the owner is reconciled.
		put(&o.terminating, e.New.GetUID(), o.terminating[e.New.GetUID()] || slices.Contains(e.New.GetFinalizers(), metav1.FinalizerOrphanDependents))
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// collectorOrphans reports whether a terminating owner has been seen with the orphan finalizer. observed is false while
// the cache has shown a reconcile a deletion that it has yet to show observe.
func (o *owners) collectorOrphans(owner kube.Object) (orphans, observed bool) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	orphans, observed = o.terminating[owner.GetUID()]
	return orphans || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents), observed
}

// setActive takes nil for a reconcile that has ended.
func (o *owners) setActive(uid types.UID, st *state) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if st == nil {
		delete(o.active, uid)
	} else {
		put(&o.active, uid, st)
	}
}

func (o *owners) activeState(uid types.UID) *state {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.active[uid]
}

func (o *owners) recall(uid types.UID, key childKey) memory {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.children[uid][key]
}

func (o *owners) remember(uid types.UID, key childKey, change func(*memory)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	children := o.children[uid]
	m := children[key]
	change(&m)
	if m.repairs.IsZero() && !m.absent && m.conflict == nil && !m.job.listed {
		delete(children, key)
		return
	}
	put(&children, key, m)
	put(&o.children, uid, children)
}

// forget drops the memory of the children that match.
func (o *owners) forget(uid types.UID, match func(childKey) bool) {
	o.mu.RLock()
	some := len(o.children[uid]) > 0
	o.mu.RUnlock()
	if some {
		o.mu.Lock()
		defer o.mu.Unlock()
		maps.DeleteFunc(o.children[uid], func(key childKey, _ memory) bool { return match(key) })
	}
}
