package reconcilertest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

func (r *run) checkInvariants() {
	for _, s := range r.invariants {
		if err := s.verify(r, s, mark{}); err != nil {
			r.abort(brokenInvariant, err.Error())
		}
	}
}

// heldUp says why each definition that is held up cannot run.
func (r *run) heldUp() (reasons []string) {
	for _, p := range r.processes() {
		for _, scope := range p.Scopes {
			if err := scope.Ready(); err != nil {
				reasons = append(reasons, fmt.Sprintf("%s is held up: %v", scope.Name, err))
			}
		}
	}
	return reasons
}

func (r *run) noteHeldUp() {
	for _, reason := range r.heldUp() {
		r.journal.add(&r.journal.errors, reason)
		r.journal.tell("  %s", reason)
	}
}

func (r *run) checkSettled() {
	problems := r.heldUp()
	for _, k := range r.keys() {
		if k.Last.Backoff {
			problems = append(problems, fmt.Sprintf("%s is still being retried: %v", k.key(), k.Last.Err))
		}
	}
	for _, problem := range problems {
		if !r.expectsError(problem) {
			r.find(Settles, problem+"\nIf the row is to end so, expect it with reconcilertest.Error.")
		}
	}
}

func (r *run) checkIdempotent() {
	// A second later a timestamp reads differently, but a requeue must not fire.
	if !r.isReal() {
		time.Sleep(r.nextTimer(time.Second+1, loop.Requeue) - 1)
	}
	from, told := r.journal.mark(), 0
	r.journal.update(func() { told = len(r.journal.story) })
	r.journal.tell("every key runs once more")
	before := r.versions()
	for _, l := range r.loops() {
		l.Resync()
	}
	r.runOnce()
	writes := writesOf(slices.DeleteFunc(slices.Clone(r.journal.since(from).requests), func(q request) bool { return !q.accepted }))
	if len(writes) == 0 {
		r.journal.update(func() { r.journal.story = r.journal.story[:told] })
		return
	}
	text := "after all had settled, one more reconcile wrote:\n" + indent(strings.Join(abridge(writes), "\n"))
	creates := slices.ContainsFunc(writes, func(write string) bool { return strings.HasPrefix(write, "create ") })
	if slices.Equal(before, r.versions()) && !creates {
		text += "\nThat changed nothing, and costs a request on every resync: compare before writing."
		if slices.ContainsFunc(writes, func(write string) bool { return strings.HasSuffix(write, " status") }) {
			text += "\nA status differs every time if it has a field that the CRD lacks, since the server drops that."
		}
	} else {
		text += r.lastChange() + "\nEither it writes something new each time, or a watch is missing and this was overdue."
	}
	r.find(Idempotent, text)
}

func (r *run) versions() (versions []string) {
	for _, c := range r.allClusters() {
		for _, obj := range c.snapshot() {
			if !r.incidental(identify(c.name, obj)) {
				versions = append(versions, obj.GetResourceVersion())
			}
		}
	}
	return versions
}

// lastChange shows what the controllers last did to an object of their own cluster, if that was to change it.
func (r *run) lastChange() string {
	server := r.cluster("").server
	if server == nil {
		return ""
	}
	for _, change := range slices.Backward(server.Changes(0)) {
		if change.Client != controllersClient || change.Resource.Resource == "events" {
			continue
		}
		if change.Before == nil || change.After == nil {
			break
		}
		sides := []*object{change.Before.DeepCopy(), change.After.DeepCopy()}
		for _, obj := range sides {
			obj.SetManagedFields(nil)
			obj.SetResourceVersion("")
		}
		return fmt.Sprintf("\nThe last change to %s (-before +after):\n%s", identify("", change.After), compare.Objects(sides[0].Object, sides[1].Object))
	}
	return ""
}

// checkOwners looks at what a write stored, since the garbage collector removes the evidence.
func (r *run) checkOwners(child identity, owners []metav1.OwnerReference) {
	for _, ref := range owners {
		owner, known := r.journal.sighting(ref.UID)
		crosses := ""
		switch {
		case !known:
		case owner.cluster != child.cluster:
			crosses = "is in another cluster"
		case owner.namespace != "" && child.namespace == "":
			crosses = "is namespaced while its dependent is not"
		case owner.namespace != "" && owner.namespace != child.namespace:
			crosses = "is in another namespace"
		}
		if crosses != "" {
			r.find(OwnersInScope, fmt.Sprintf("%s has an ownerReference to %s, which %s: the garbage collector cannot follow it", child, owner.identity, crosses))
		}
	}
}

func (r *run) checkFinalizers() {
	keys := r.keys()
	for _, c := range r.allClusters() {
		for _, obj := range c.snapshot() {
			if obj.GetDeletionTimestamp() == nil || r.wants(identify(c.name, obj)) {
				continue
			}
			reconciled, pending := false, false
			for _, k := range keys {
				if c.name == "" && k.Key == (loop.Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}) {
					reconciled = true
					pending = pending || !k.Next.IsZero() || k.Last.Err != nil && r.expectsError(k.Last.Err.Error())
				}
			}
			// A finalizer that the row put on an object that nobody reconciles is the row's to remove.
			stuck := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool {
				return r.rowFinalizers[name] && !reconciled || name == metav1.FinalizerDeleteDependents || obj.GetKind() == crdKind.Kind
			})
			if len(stuck) > 0 && !pending {
				r.find(FinalizersReleased, fmt.Sprintf("%s stays terminating: nothing is going to remove its finalizer %s.\n"+
					"If the row is to end so, list the object in Want.", identify(c.name, obj), strings.Join(stuck, ", ")))
			}
		}
	}
}

// wants reports whether the row expects an object to exist at its end.
func (r *run) wants(id identity) bool {
	return slices.ContainsFunc(slices.Concat(r.phases[len(r.phases)-1].then, r.final), func(s *step) bool {
		return s.verb == verbHas && slices.ContainsFunc(s.docs, func(d document) bool { return r.place(d).identity() == id })
	})
}
