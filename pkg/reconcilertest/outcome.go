package reconcilertest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// outcome is what is kept of a run.
type outcome struct {
	schedule schedule
	findings []finding
	story    []string
	// impossible is set if the schedule's altered steps could not be carried out.
	impossible bool

	// The rest is for exploration, and end is nil if the run did not get that far.
	end      compare.State
	requests []request
	// churn counts the creates and deletes of the controllers.
	churn map[churn]int
	// own holds the row's objects that exist at the end.
	own []identity
	// lost holds the row's objects that the controllers deleted.
	lost []identity
	// unowned holds what the controllers made and that points at no living object.
	unowned []identity
	// deliveries holds, by phase, the caches that got an event.
	deliveries map[int][]watched
	// generations holds those of all objects before merged steps, and generationsAtEnd after the run.
	generations, generationsAtEnd map[types.UID]int64
}

type churn struct {
	verb   string
	target identity
}

// watched is the caches of one kind in one cluster.
type watched struct {
	cluster  string
	resource schema.GroupResource
}

func (r *run) noteDelivery(c *cluster, d apiserver.Delivery) {
	o, w := r.outcome, watched{c.name, d.Watch.Resource.GroupResource()}
	if d.Watch.Client != controllersClient || o.end != nil || w.resource.Resource == "events" || slices.Contains(o.deliveries[r.phase], w) {
		return
	}
	if o.deliveries == nil {
		o.deliveries = map[int][]watched{}
	}
	o.deliveries[r.phase] = append(o.deliveries[r.phase], w)
}

func (r *run) living() map[types.UID]bool {
	living := map[types.UID]bool{}
	for _, c := range r.allClusters() {
		for _, obj := range c.snapshot() {
			living[obj.GetUID()] = true
		}
	}
	return living
}

func (r *run) mask() compare.Mask {
	living := r.living()
	mask := compare.Mask{UIDs: map[string]string{}, Generated: map[string]string{}}
	r.journal.update(func() {
		for uid, seen := range r.journal.seen {
			id, former := seen.masked(seen.generateName), ""
			if id != seen.identity {
				mask.Generated[seen.name] = id.name
			}
			if !living[uid] {
				former = "a former "
			}
			mask.UIDs[string(uid)] = "<UID of " + former + id.String() + ">"
		}
	})
	return mask
}

// state returns, masked, every object that is neither incidental nor untouched furniture.
func (r *run) state() compare.State {
	state, mask := compare.State{}, r.mask()
	for _, c := range r.allClusters() {
		for _, obj := range c.snapshot() {
			if id := identify(c.name, obj); !r.incidental(id) && c.furniture[id] != obj.GetResourceVersion() {
				state.Add(id.masked(obj.GetGenerateName()).String(), mask.Apply(obj))
			}
		}
	}
	return state
}

// record keeps what exploration compares.
func (r *run) record() {
	o := r.outcome
	o.generationsAtEnd = r.generations()
	o.end, o.requests, o.churn = r.state(), slices.Clone(r.journal.since(mark{}).requests), map[churn]int{}
	living := r.living()
	for _, c := range r.allClusters() {
		made := map[types.UID]bool{}
		changes := c.server.Changes(0)
		for i, change := range changes {
			obj := cmp.Or(change.After, change.Before)
			id := identify(c.name, obj).masked(obj.GetGenerateName())
			switch {
			case change.Client != controllersClient || r.incidental(id):
			case change.Before == nil:
				if made[obj.GetUID()] = true; !collectedAtOnce(obj, changes[i+1:]) {
					o.churn[churn{"create", id}]++
				}
			case strings.HasPrefix(change.Verb, "delete") && change.Before.GetDeletionTimestamp() == nil:
				if o.churn[churn{"delete", id}]++; !made[obj.GetUID()] {
					o.lost = append(o.lost, id)
				}
			}
		}
		for _, obj := range c.snapshot() {
			id := identify(c.name, obj)
			if _, furniture := c.furniture[id]; made[obj.GetUID()] && !pointsAt(obj, living) {
				o.unowned = append(o.unowned, id.masked(obj.GetGenerateName()))
			} else if !made[obj.GetUID()] && !furniture && r.applied[id] != nil {
				o.own = append(o.own, id)
			}
		}
	}
}

// collectedAtOnce tells a child that was made for an owner already gone. No controller that reads a cache can avoid
// that, and the garbage collector mends it.
func collectedAtOnce(obj *object, later []apiserver.Change) bool {
	for _, change := range later {
		if !change.System {
			break
		}
		if change.Client == apiserver.GarbageCollector && change.Before.GetUID() == obj.GetUID() {
			return true
		}
	}
	return false
}

// pointsAt reports whether an object's owners, labels or annotations hold the UID of another, living, object.
func pointsAt(obj *object, living map[types.UID]bool) bool {
	text, _ := json.Marshal([]any{obj.GetOwnerReferences(), obj.GetLabels(), obj.GetAnnotations()}) // Plain data always encodes.
	for uid := range living {
		if uid != obj.GetUID() && strings.Contains(string(text), string(uid)) {
			return true
		}
	}
	return false
}
