package reconcilertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// explore replays a row under every schedule, or only the named one, and reports the shortest run that fails.
func (p *plan) explore(t *testing.T, clean *outcome, only string) []capture.Failure {
	t.Helper()
	if p.waived[Deterministic] == "" && only == "" {
		if second := p.tryAgain(t, clean); len(second.findings) > 0 {
			return p.failures(t, second, "")
		}
	}
	all := p.schedules(clean)
	if only != "" {
		if all = slices.DeleteFunc(all, func(s schedule) bool { return s.name != only }); len(all) == 0 {
			return []capture.Failure{{Row: p.row.Name, Rule: string(badRow), Report: fmt.Sprintf("the row has no schedule %q, which %s asks for", only, scheduleVariable)}}
		}
	}
	var failed []*outcome
	impossible := 0
	for _, s := range all {
		o := p.try(t, clean, s)
		if s.brief = true; s.lagging != nil && len(o.findings) > 0 {
			// A shorter lag that also fails is easier to follow.
			if shorter := p.try(t, clean, s); len(shorter.findings) > 0 {
				o = shorter
			}
		}
		switch {
		case len(o.findings) > 0:
			failed = append(failed, o)
		case o.impossible:
			impossible++
		case only != "":
			t.Logf("it passes when %s:\n%s", s.words, indent(strings.Join(o.story, "\n")))
		}
	}
	if len(failed) == 0 {
		if t.Logf("%d fault schedules pass", len(all)-impossible); impossible > 0 {
			t.Logf("%d more are left out, since the steps cannot happen that way", impossible)
		}
		return nil
	}
	slices.SortStableFunc(failed, func(a, b *outcome) int { return len(a.story) - len(b.story) })
	failures := p.failures(t, failed[0], fmt.Sprintf("The clean run passes, but %d of %d fault schedules fail. The shortest:", len(failed), len(all)))
	for _, o := range failed[1:] {
		failures = append(failures, p.failures(t, o, "")...)
	}
	return failures
}

// try runs a schedule, and judges its end.
func (p *plan) try(t *testing.T, clean *outcome, s schedule) *outcome {
	o := p.execute(t, s)
	if len(o.findings) == 0 && o.end != nil {
		if problem := p.judge(t, clean, o); problem != "" {
			o.findings = append(o.findings, finding{s.rule, problem})
		}
	}
	return o
}

// tryAgain repeats the clean run, since faults cannot be told from chance in a controller that differs by itself.
func (p *plan) tryAgain(t *testing.T, clean *outcome) *outcome {
	const advice = "\nLook for map iteration, random values, and state that outlives the constructor."
	second := p.execute(t, schedule{})
	switch diff := compare.Lines(writesOf(clean.requests), writesOf(second.requests)); {
	case len(second.findings) > 0:
		second.findings = slices.Insert(second.findings, 0, finding{Deterministic, "the clean run passed once, and failed when tried again." + advice})
	case diff != "":
		second.findings = []finding{{Deterministic, "two clean runs differ in their writes (-first +second):\n" + diff + advice}}
	case !clean.end.Equal(second.end):
		second.findings = []finding{{Deterministic, "two clean runs end differently (-first +second):\n" + clean.end.Diff(second.end) + advice}}
	}
	return second
}

// judge says what is wrong with the end of a faulted run, if anything.
func (p *plan) judge(t *testing.T, clean, o *outcome) string {
	s := o.schedule
	same := clean.end.Equal(o.end)
	switch {
	case !s.altersSteps():
		return paragraphs(differs("the clean run", clean, o), p.extraChurn(clean, o))
	case same:
		return ""
	case s.rule == SurvivesLag:
		// The controllers saw a mixture of two steps, for which there is no one right end.
		return paragraphs(losses(clean, o), orphans(o, clean))
	case s.rule == SurvivesCoalescing && s.first == s.last:
		return differs("the clean run", clean, o)
	}
	fair := s
	fair.down, fair.merged, fair.seen = false, s.recreate == nil, s.recreate != nil
	reference := p.execute(t, fair)
	switch {
	case reference.end == nil:
		o.findings, o.impossible = reference.findings, true
		return ""
	case s.recreate != nil:
		return paragraphs(differs("a run in which the controllers settle and restart between the deletion and the creation", reference, o), orphans(o, clean, reference))
	case !maps.Equal(reference.generationsAtEnd, o.generationsAtEnd) && census(reference) == census(o):
		// Names and fields may be made from a generation, which the two runs count differently.
		return paragraphs(orphans(o, clean), p.leftovers(t, clean, o))
	}
	return paragraphs(differs("a run in which the two steps are one change", reference, o), orphans(o, clean), p.leftovers(t, clean, o))
}

// leftovers names the children that stay only because a state was never seen. That is no fault in controllers that
// keep a history, which show by ending with other objects when they start after the last step.
func (p *plan) leftovers(t *testing.T, clean, o *outcome) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(o.end)) {
		noChild := slices.ContainsFunc(slices.Concat(o.own, o.unowned), func(id identity) bool { return id.String() == name })
		if len(o.end[name]) > len(clean.end[name]) && !noChild {
			lines = append(lines, "+ "+name+" is extra")
		}
	}
	if len(lines) == 0 || slices.ContainsFunc(p.phases[1:], func(ph phase) bool { return !ph.action.writes }) {
		return ""
	}
	late := p.execute(t, schedule{rule: SurvivesCoalescing, last: len(p.phases) - 1, down: true})
	if late.end == nil || !maps.EqualFunc(late.end, clean.end, func(a, b []string) bool { return len(a) == len(b) }) {
		return ""
	}
	return "children are left over, which neither seeing every step nor seeing only the last would leave:\n" + strings.Join(lines, "\n")
}

func differs(whose string, want, got *outcome) string {
	if want.end.Equal(got.end) {
		return ""
	}
	return fmt.Sprintf("the end differs from that of %s (-there +here):\n%s", whose, want.end.Diff(got.end))
}

// census counts the objects of each kind at the end.
func census(o *outcome) string {
	counts := map[string]int{}
	for name, objects := range o.end {
		kind, _, _ := strings.Cut(name, " ")
		counts[kind] += len(objects)
	}
	return fmt.Sprint(counts)
}

func (p *plan) extraChurn(clean, o *outcome) string {
	var lines []string
	for c, n := range o.churn {
		if n > clean.churn[c] && !p.passing(clean, o, c.target) {
			lines = append(lines, fmt.Sprintf("%s %s: %d here, %d in the clean run", c.verb, c.target, n, clean.churn[c]))
		}
	}
	if slices.Sort(lines); len(lines) == 0 {
		return ""
	}
	return "there are extra creates or deletes:\n" + indent(strings.Join(lines, "\n"))
}

// passing tells an object that rightly came and went: when one step writes several kinds and one of them lags, the
// controllers see a state that the clean run skips.
func (p *plan) passing(clean, o *outcome, id identity) bool {
	if o.schedule.rule != SurvivesLag || o.schedule.first == 0 {
		return false
	}
	docs := p.phases[o.schedule.first].action.docs
	return len(docs) > 1 && clean.churn[churn{"create", id}] == 0 && o.churn[churn{"create", id}] == o.churn[churn{"delete", id}]
}

// losses names the row's objects that outlive the clean run, and that the controllers deleted here.
func losses(clean, o *outcome) string {
	var lines []string
	for _, id := range clean.own {
		if slices.Contains(o.lost, id) && o.end[id.String()] == nil {
			lines = append(lines, "- "+id.String()+" is missing")
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "a stale read made the controllers delete what the clean run keeps. Give the delete a UID and a\n" +
		"resourceVersion precondition:\n" + strings.Join(lines, "\n")
}

// orphans names what the controllers made, that nothing owns, and that no other run ends with.
func orphans(o *outcome, others ...*outcome) string {
	var lines []string
	for _, id := range o.unowned {
		name := id.String()
		if !slices.ContainsFunc(others, func(other *outcome) bool {
			return len(other.end[name]) >= len(o.end[name]) || countKind(other.unowned, id) >= countKind(o.unowned, id)
		}) {
			lines = append(lines, "+ "+name+" is extra")
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "the controllers leave orphans, which point at no living owner:\n" + strings.Join(slices.Compact(lines), "\n")
}

func countKind(ids []identity, like identity) (n int) {
	for _, id := range ids {
		if id.kind == like.kind {
			n++
		}
	}
	return n
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\nAlso, ")
}
