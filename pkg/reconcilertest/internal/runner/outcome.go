package runner

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// Outcome is what is kept of a run.
type Outcome struct {
	Schedule Schedule
	Findings []trace.Finding
	Story    []string
	// Advice tells of what is wasteful, but no failure.
	Advice string
	// Impossible is set if the schedule's altered steps could not be carried out.
	Impossible bool

	// The rest is for exploration, and End is nil if the run did not get that far.
	End      compare.State
	Requests []trace.Request
	// Churn counts the creates and deletes of the controllers.
	Churn map[Churn]int
	// Created lists what the controllers created, in order.
	Created []objects.ID
	// Versions holds every stored version of each object that has a name of its own, by its name in End.
	Versions map[string][]*object
	// Own holds the row's objects that exist at the end.
	Own []objects.ID
	// Lost holds the row's objects that the controllers deleted.
	Lost []objects.ID
	// Unowned holds what the controllers made and that points at no living object.
	Unowned []objects.ID
	// UnmetSpecs holds, after coalesced steps, the objects that the row wants with a spec at its end, and that differ.
	UnmetSpecs []objects.ID
	// Generations holds those of all objects at the end.
	Generations map[types.UID]int64
	// Views is empty unless a controller is explored as its own framework runs it.
	Views []View
	// Deliveries holds, by phase, the caches that got an event.
	Deliveries map[int][]Watched
	// Requeues holds those that are pending at the end of each phase of a clean run, and Finalized the row's objects
	// that then have a controller's finalizer.
	Requeues  [][]Requeue
	Finalized [][]objects.ID

	// generationsBefore is from before merged steps.
	generationsBefore map[types.UID]int64
}

// Churn is a create or a delete of an object.
type Churn struct {
	Verb   string
	Target objects.ID
}

func (o *Outcome) noteDelivery(phase int, w Watched) {
	if o.End != nil || w.Resource.Resource == "events" || slices.Contains(o.Deliveries[phase], w) {
		return
	}
	if o.Deliveries == nil {
		o.Deliveries = map[int][]Watched{}
	}
	o.Deliveries[phase] = append(o.Deliveries[phase], w)
}

func (o *Outcome) notePhase(r *Run) {
	var finalized []objects.ID
	for id, obj := range r.clusters.Objects {
		if r.Editor.Gave(id) && obj.GetDeletionTimestamp() == nil &&
			slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool { return !r.Editor.GaveFinalizer(name) }) {
			finalized = append(finalized, id)
		}
	}
	o.Requeues, o.Finalized = append(o.Requeues, r.scheduler.requeues()), append(o.Finalized, finalized)
}

func (o *Outcome) noteEnd(r *Run) {
	mask := r.clusters.Mask()
	o.End, o.Requests, o.Generations = r.clusters.State(mask), r.trace.Requests(trace.Mark{}), r.clusters.Generations()
	if err := r.outside.addStates(o.End, mask); err != nil {
		r.fail(err)
	}
	if slices.ContainsFunc(r.processes.loops(), r.processes.stock) {
		o.Views = slices.Clip(r.views.all)
	}
	if _, coalesced := r.schedule.Of(trace.SurvivesCoalescing); coalesced {
		for _, d := range r.plan.wanted() {
			if d.Given["spec"] != nil && r.Has([]document{d}) != nil {
				o.UnmetSpecs = append(o.UnmetSpecs, r.Editor.Place(d).ID())
			}
		}
	}
	o.Churn, o.Versions = map[Churn]int{}, map[string][]*object{}
	made := map[types.UID]bool{}
	for _, c := range r.clusters.All() {
		o.noteChanges(r.clusters, c, made)
	}
	for id, obj := range r.clusters.Objects {
		if made[obj.GetUID()] && !pointsAt(obj, o.Generations) {
			o.Unowned = append(o.Unowned, r.clusters.Masked(id, obj.GetGenerateName()))
		} else if !made[obj.GetUID()] && r.Editor.Gave(id) && !r.clusters.Get(id.Cluster).IsFixture(id) {
			o.Own = append(o.Own, id)
		}
	}
}

// noteChanges goes through a cluster's history, and adds to made what the controllers created.
func (o *Outcome) noteChanges(clusters *cluster.Set, c *cluster.Cluster, made map[types.UID]bool) {
	changes := c.Server.Changes(0)
	for i, change := range changes {
		obj := cmp.Or(change.After, change.Before)
		id := clusters.Masked(c.ID(obj), obj.GetGenerateName())
		if change.After != nil && id.Name == obj.GetName() && !change.System {
			o.Versions[id.String()] = append(o.Versions[id.String()], obj)
		}
		switch {
		case change.Client != cluster.ControllersClient || clusters.Incidental(id):
		case change.Before == nil:
			made[obj.GetUID()], o.Created = true, append(o.Created, id)
			if !collectedAtOnce(obj, changes[i+1:]) {
				o.Churn[Churn{"create", id}]++
			}
		case isDeletion(change):
			o.Churn[Churn{"delete", id}]++
			if !made[obj.GetUID()] {
				o.Lost = append(o.Lost, id)
			}
		}
	}
}

// isDeletion tells the first delete of an object by the controllers.
func isDeletion(change apiserver.Change) bool {
	return change.Client == cluster.ControllersClient && strings.HasPrefix(change.Verb, "delete") && change.Before.GetDeletionTimestamp() == nil
}

// collectedAtOnce tells a child that was made for an owner already gone. No controller that reads a cache can avoid
// that, and the garbage collector cleans it up.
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
func pointsAt(obj *object, living map[types.UID]int64) bool {
	text, _ := json.Marshal([]any{obj.GetOwnerReferences(), obj.GetLabels(), obj.GetAnnotations()}) // Plain data always encodes.
	for uid := range living {
		if uid != obj.GetUID() && strings.Contains(string(text), string(uid)) {
			return true
		}
	}
	return false
}
