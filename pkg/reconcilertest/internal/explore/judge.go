package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// trial is a faulted run, and the verdict on its end.
type trial struct {
	*outcome
	verdict
}

// verdict is what is wrong with the end of a run. The zero value is nothing.
type verdict struct {
	problems []string
	// cause is the same for ends that are wrong in the same objects.
	cause string
	// advice tells of a difference that may be right.
	advice string
}

func (v *verdict) add(problem string, about ...string) {
	if len(about) > 0 {
		v.problems = append(v.problems, problem)
		v.cause = cmp.Or(v.cause, strings.Join(about, "\n"))
	}
}

func (v *verdict) addList(problem string, lines []string) {
	slices.Sort(lines)
	lines = slices.Compact(lines)
	v.add(problem+"\n"+strings.Join(lines, "\n"), lines...)
}

func (t *trial) failed() bool { return len(t.Findings)+len(t.problems) > 0 }

func (t *trial) findings() []trace.Finding {
	if len(t.Findings) > 0 {
		return t.Findings
	}
	faults := t.Schedule.Faults
	return []trace.Finding{{Rule: faults[len(faults)-1].Rule, Text: strings.Join(t.problems, "\nAlso, ")}}
}

// judge runs schedules, and compares their ends with the clean run's. It is safe for concurrent use.
type judge struct {
	*baseline
	// references and repeats hold the first and the second run of a fault, as a func() *outcome.
	references, repeats sync.Map
}

func (j *judge) try(faults []fault) *trial {
	t := &trial{outcome: j.run(0, faults...)}
	j.assess(t)
	if f := faults[0]; t.failed() && len(faults) == 1 && f.Rule == trace.SurvivesLag && !f.Brief {
		// A shorter lag that also fails is easier to follow.
		f.Brief = true
		if shorter := j.try([]fault{f}); shorter.failed() {
			return shorter
		}
	}
	return t
}

// once runs a fault the first time that it is asked for.
func (j *judge) once(runs *sync.Map, f fault) *outcome {
	run, _ := runs.LoadOrStore(f, sync.OnceValue(func() *outcome { return j.run(0, f) }))
	return run.(func() *outcome)()
}

// reference runs the fault-free counterpart of a fault that alters the steps.
func (j *judge) reference(f fault) *outcome {
	if f.Recreates() {
		f.Rule = trace.SurvivesRecreation
	}
	return j.once(&j.references, fault{Rule: f.Rule, First: f.First, Last: f.Last, Object: f.Object, Reference: true})
}

// assess sets the verdict of a trial that reached its end with nothing found.
func (j *judge) assess(t *trial) {
	t.verdict = verdict{}
	if len(t.Findings) > 0 || t.End == nil {
		return
	}
	const clean = "the clean run"
	f := t.Schedule.Faults[0]
	_, stale := t.Schedule.Of(trace.SurvivesStaleStart)
	switch {
	case !t.Schedule.AltersSteps():
		j.differs(t, clean, j.clean)
		j.regenerated(t)
		// Whatever counts its children in a stale cache makes too many for a moment.
		if !stale {
			j.extraChurn(t)
		}
	case f.Rule == trace.SurvivesDeletion:
		j.assessAgainstReference(t, f)
	case j.noise.Equal(j.clean.End, t.End):
	case f.Rule == trace.SurvivesLag:
		// The controllers saw a mixture of two steps, for which there is no one right end.
		j.losses(t)
		orphans(t, j.clean)
	case f.Rule == trace.SurvivesCoalescing && f.First == f.Last:
		j.differs(t, clean, j.clean)
	default:
		j.assessAgainstReference(t, f)
	}
}

func (j *judge) assessAgainstReference(t *trial, f fault) {
	reference := j.reference(f)
	switch {
	case reference.End == nil && f.Rule == trace.SurvivesDeletion:
		t.Impossible = true
	case reference.End == nil:
		t.Findings, t.Impossible = reference.Findings, true
	case f.Rule == trace.SurvivesDeletion:
		// An object of the row's rightly stays if it was never adopted.
		extra := slices.DeleteFunc(reference.End.Extra(t.End), func(name string) bool {
			return slices.ContainsFunc(t.Own, func(id objects.ID) bool { return id != f.Object && id.String() == name })
		})
		t.add("more is left than when it is deleted after the controllers have settled (-there +here):\n"+
			reference.End.Only(extra).Diff(t.End.Only(extra)), extra...)
	case f.Recreates():
		j.differs(t, "a run in which the controllers settle and restart between the deletion and the creation", reference)
		orphans(t, j.clean, reference)
	default:
		// Names and fields may be made from a generation, which the two runs can count differently.
		if maps.Equal(reference.Generations, t.Generations) || !maps.Equal(census(reference), census(t.outcome)) {
			j.differs(t, "a run in which the two steps are one change", reference)
		}
		orphans(t, j.clean)
		j.leftovers(t)
		j.unobserved(t, f)
	}
}

func (j *judge) differs(t *trial, whose string, want *outcome) {
	there, here := j.noise.Quiet(want.End, t.End)
	if want != j.clean && len(there)+len(here) > 0 {
		// A reference can generate what the clean run never does, such as the successor of a given password. That is
		// noise in this comparison only.
		if again := j.once(&j.repeats, want.Schedule.Faults[0]); again.End != nil {
			noise := j.noise.Clone()
			noise.Learn(want.End, again.End)
			there, here = noise.Quiet(want.End, t.End)
		}
	}
	if names := there.Differing(here); len(names) > 0 {
		t.add(fmt.Sprintf("the end differs from that of %s (-there +here):\n%s", whose, there.Diff(here)), names...)
	}
}

// regenerated names the random values that change more often than in a clean run.
func (j *judge) regenerated(t *trial) {
	var lines []string
	for f, usual := range j.changes {
		if n := compare.Changes(t.Versions[f.Object], f.Path); n > usual {
			lines = append(lines, fmt.Sprintf("  %s: %d changes here, %d in the clean run", f, n, usual))
		}
	}
	t.addList("a generated value is generated again, where the stored one should be kept:", lines)
}

func (j *judge) extraChurn(t *trial) {
	var lines []string
	for c, n := range t.Churn {
		if n > j.clean.Churn[c] && !j.transient(t, c.Target) {
			lines = append(lines, fmt.Sprintf("  %s %s: %d here, %d in the clean run", c.Verb, c.Target, n, j.clean.Churn[c]))
		}
	}
	t.addList("there are extra creates or deletes:", lines)
}

// transient tells an object that rightly came and went: when one step writes several objects, and one kind lags or
// the keys come in another order, the controllers see a state that the clean run skips.
func (j *judge) transient(t *trial, id objects.ID) bool {
	lag, _ := t.Schedule.Of(trace.SurvivesLag)
	_, reordered := t.Schedule.Of(trace.SurvivesReordering)
	created, deleted := runner.Churn{Verb: "create", Target: id}, runner.Churn{Verb: "delete", Target: id}
	return (reordered || lag.First > 0 && len(j.plan.Phases[lag.First].Action.Docs) > 1) &&
		j.clean.Churn[created] == 0 && t.Churn[created] == t.Churn[deleted]
}

// losses names the row's objects that outlive the clean run, and that the controllers deleted here.
func (j *judge) losses(t *trial) {
	var lines []string
	for _, id := range j.clean.Own {
		if slices.Contains(t.Lost, id) && t.End[id.String()] == nil {
			lines = append(lines, "- "+id.String()+" is missing")
		}
	}
	t.addList("a stale read made the controllers delete what the clean run keeps. Give the delete a UID and a\nresourceVersion precondition:", lines)
}

// leftovers names the children that stay only because a state was never seen. That is no fault in controllers that
// keep a history, which show by ending with other objects when they start after the last step.
func (j *judge) leftovers(t *trial) {
	var lines []string
	for _, name := range j.clean.End.Extra(t.End) {
		if !slices.ContainsFunc(slices.Concat(t.Own, t.Unowned), func(id objects.ID) bool { return id.String() == name }) {
			lines = append(lines, "+ "+name+" is extra")
		}
	}
	if len(lines) == 0 || slices.ContainsFunc(j.plan.Phases[1:], func(phase runner.Phase) bool { return !phase.Action.Writes }) {
		return
	}
	late := j.once(&j.references, fault{Rule: trace.SurvivesCoalescing, Last: j.plan.Last(), Down: true})
	if late.End != nil && len(j.clean.End.Extra(late.End))+len(late.End.Extra(j.clean.End)) == 0 {
		t.addList("children are left over, which neither seeing every step nor seeing only the last would leave:", lines)
	}
}

// unobserved finds children whose spec depends on whether a state was seen, as when a controller refuses to scale
// down. That can be by design, so it is a failure only if the row wants the spec that a missed state does not give.
func (j *judge) unobserved(t *trial, f fault) {
	there, here := j.noise.Quiet(j.clean.End.Specs(), t.End.Specs())
	names := slices.DeleteFunc(there.Differing(here), func(name string) bool { return there[name] == nil || here[name] == nil })
	if f.Down || len(names) == 0 {
		return
	}
	text := "the end depends on whether the first was seen (-seen +not seen):\n" + there.Only(names).Diff(here.Only(names))
	wanted := slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(t.UnmetSpecs, func(id objects.ID) bool {
			return id.String() == name || id.Name == "" && strings.HasPrefix(name, id.Kind.Kind+" ")
		})
	})
	if len(wanted) == 0 {
		t.advice = text
		return
	}
	t.add(text+"\nThe row wants what holds only if it is seen, and a controller can miss any state. Refuse the second change at\n"+
		"admission or, if whoever makes it always waits for the first, say so with Requires.", wanted...)
}

// orphans names what the controllers made, that nothing owns, and that no other run ends with.
func orphans(t *trial, others ...*outcome) {
	var lines []string
	for _, id := range t.Unowned {
		name := id.String()
		if !slices.ContainsFunc(others, func(other *outcome) bool {
			return len(other.End[name]) >= len(t.End[name]) || countKind(other.Unowned, id) >= countKind(t.Unowned, id)
		}) {
			lines = append(lines, "+ "+name+" is extra")
		}
	}
	t.addList("the controllers leave orphans, which point at no living owner:", lines)
}

func countKind(ids []objects.ID, like objects.ID) (n int) {
	for _, id := range ids {
		if id.Kind == like.Kind {
			n++
		}
	}
	return n
}

// census counts the objects of each kind at the end.
func census(o *outcome) map[string]int {
	counts := map[string]int{}
	for name, all := range o.End {
		kind, _, _ := strings.Cut(name, " ")
		counts[kind] += len(all)
	}
	return counts
}
