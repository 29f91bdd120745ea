package reconcilertest

import (
	"cmp"
	"net/http"
	"reflect"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
)

// coalesce follows the action of a coalesced step, and reports whether the controllers may now run.
func (r *run) coalesce() bool {
	s := &r.schedule
	if r.phase < s.last {
		r.journal.tell("  FAULT: no reconcile sees this state")
		for r.releaseOne(func(_ *cluster, w apiserver.Watch) bool { return w.Client == admissionClient }) {
			continue
		}
		return false
	}
	if s.merged {
		r.mergeGenerations()
	}
	if s.down {
		r.journal.tell("the process starts again")
		if err := r.startControllers(); err != nil {
			r.abort(badRow, err.Error())
		}
	}
	return true
}

func (r *run) generations() map[types.UID]int64 {
	generations := map[types.UID]int64{}
	for _, c := range r.allClusters() {
		for _, obj := range c.snapshot() {
			generations[obj.GetUID()] = obj.GetGeneration()
		}
	}
	return generations
}

// mergeGenerations makes coalesced steps look like a single write of their result, which skips no generation.
func (r *run) mergeGenerations() {
	for _, c := range r.allClusters() {
		for _, obj := range c.snapshot() {
			if next := r.outcome.generations[obj.GetUID()] + 1; obj.GetGeneration() > next {
				obj = obj.DeepCopy()
				obj.SetGeneration(next)
				if _, err := c.seed(obj); err != nil {
					r.impossible()
				}
			}
		}
	}
}

// impossible ends a run whose altered steps cannot be carried out, which is nobody's fault.
func (r *run) impossible() {
	r.outcome.impossible = true
	r.aborted.Store(true)
}

// recreate deletes one of the row's objects, and creates it again as soon as it is gone. In the fault-free counterpart
// the controllers settle in between, and restart, so that nothing they remember of the old object can count.
func (r *run) recreate() {
	id := *r.schedule.recreate
	c := &Cluster{run: r, name: id.cluster}
	again := r.asTheRowLeftIt(id)
	gone := func() bool {
		live, err := c.find(r.ctx, again)
		return live == nil && err == nil
	}
	if gone() {
		r.impossible()
		return
	}
	r.journal.tell("FAULT: %s is deleted", id)
	if _, err := c.send(r.ctx, http.MethodDelete, again, "", nil); err != nil {
		r.impossible()
		return
	}
	clear(r.retries)
	if r.schedule.seen {
		r.settle(nil)
		r.stop(r.controllers)
		if err := r.startControllers(); err != nil {
			r.abort(badRow, err.Error())
			return
		}
		r.settle(nil)
	} else {
		r.settle(gone)
	}
	if r.halted() {
		return
	}
	r.journal.tell("FAULT: %s is created again", id)
	if !gone() || r.apply(c, document{object: again, cluster: id.cluster}) != nil {
		r.impossible()
		return
	}
	clear(r.retries)
	r.settle(nil)
	r.guard.check(r, true)
}

// asTheRowLeftIt returns an object with what the row's own writes put there, and nothing of the controllers'.
func (r *run) asTheRowLeftIt(id identity) *object {
	obj := r.applied[id].DeepCopy()
	for _, change := range r.cluster(id.cluster).server.Changes(0) {
		if change.Client == rowClient && change.Before != nil && change.After != nil && identify(id.cluster, change.After) == id {
			carry(change.Before.Object, change.After.Object, obj.Object)
		}
	}
	obj = &object{Object: withoutServerMetadata(obj)}
	obj.SetName(cmp.Or(obj.GetName(), id.name))
	return obj
}

// carry repeats on into the difference between before and after.
func carry(before, after, into map[string]any) {
	for name := range before {
		if _, kept := after[name]; !kept {
			delete(into, name)
		}
	}
	for name, value := range after {
		if reflect.DeepEqual(before[name], value) {
			continue
		}
		fields, ok := value.(map[string]any)
		if !ok {
			into[name] = value
			continue
		}
		if _, ok := into[name].(map[string]any); !ok {
			into[name] = map[string]any{}
		}
		was, _ := before[name].(map[string]any)
		carry(was, fields, into[name].(map[string]any))
	}
}
