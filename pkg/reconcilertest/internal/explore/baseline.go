package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// How many more clean runs are made before a different end is blamed on a fault. Go iterates over a map of two keys in
// the same order seven times out of eight, so a difference in order needs many.
const (
	extraRuns         = 4
	extraRunsForOrder = 64
)

// baseline is what a row does without faults, and how that varies. It changes only while no schedule runs.
type baseline struct {
	plan  *runner.Plan
	clean *outcome
	noise compare.Noise
	names []cluster.RandomName
	// changes holds, for each field with a random value, how often that changes in a clean run.
	changes map[compare.Field]int
	// extra counts the clean runs of learnMore.
	extra int
}

func newBaseline(plan *runner.Plan, clean *outcome) *baseline {
	return &baseline{plan: plan, clean: clean, noise: compare.Noise{Ignored: plan.Ignored}, changes: map[compare.Field]int{}}
}

func (b *baseline) run(offset int, faults ...fault) *outcome {
	return b.plan.Execute(runner.Schedule{Faults: faults, Offset: offset, RandomNames: b.names, Requeues: b.clean.Requeues})
}

// calibrate repeats the clean run on servers that allocate other versions and addresses, and learns what differs. It
// returns a failed run if that cannot be masked, since faults could then not be told from chance.
func (b *baseline) calibrate() (failed *outcome) {
	second := b.run(1)
	if b.names = randomNames(b.clean.Created, second.Created); len(b.names) > 0 {
		b.clean, second = b.run(0), b.run(1)
	}
	var problem string
	switch {
	case len(b.clean.Findings) > 0:
		second = b.clean
		fallthrough
	case len(second.Findings) > 0:
		problem = "the clean run passed once, and failed when tried again."
	default:
		if !b.noise.Equal(b.clean.End, second.End) {
			b.learnRandom(b.run(0))
			b.noise.Learn(b.clean.End, second.End)
		}
		if first, other := b.noise.Quiet(b.clean.End, second.End); len(first)+len(other) > 0 {
			problem = "two clean runs end differently, in more than values that can be masked (-first +second):\n" + first.Diff(other)
		} else if diff := compare.Lines(churnLines(b.clean), churnLines(second)); diff != "" {
			problem = "two clean runs differ in their creates and deletes (-first +second):\n" + diff
		}
	}
	if problem == "" || b.plan.Waives(trace.Deterministic) && b.clean.End != nil {
		return nil
	}
	problem += "\nLook for decisions that follow map order or chance, and for state that outlives the constructor."
	second.Findings = slices.Insert(second.Findings, 0, trace.Finding{Rule: trace.Deterministic, Text: problem})
	return second
}

func churnLines(o *outcome) (lines []string) {
	for c, n := range o.Churn {
		lines = append(lines, fmt.Sprintf("%s %s: %d", c.Verb, c.Target, n))
	}
	slices.Sort(lines)
	return lines
}

// learnRandom learns from a clean run whose servers allocated what the first one's did, so that what differs is the
// controllers' own doing.
func (b *baseline) learnRandom(other *outcome) {
	if other.End == nil {
		return
	}
	for _, f := range b.noise.Learn(b.clean.End, other.End) {
		if b.noise.Varying[f] == compare.Value {
			b.changes[f] = compare.Changes(b.clean.Versions[f.Object], f.Path)
		}
	}
	for f, n := range b.changes {
		b.changes[f] = max(n, compare.Changes(other.Versions[f.Object], f.Path))
	}
}

// learnMore looks for noise that two clean runs happened not to show, while it could explain a faulted run's end.
func (b *baseline) learnMore(o *outcome) {
	limit, guess := extraRuns, b.noise.Clone()
	for _, f := range guess.Learn(b.clean.End, o.End) {
		if guess.Varying[f] == compare.Order {
			limit = extraRunsForOrder
		}
	}
	for ; b.extra < limit && guess.Equal(b.clean.End, o.End) && !b.noise.Equal(b.clean.End, o.End); b.extra++ {
		b.learnRandom(b.run(0))
	}
}

// randomNames pairs, in order, the objects that only one of two runs created. Their names agree up to the last
// separator that they share.
func randomNames(first, second []objects.ID) (names []cluster.RandomName) {
	only := func(ids, other []objects.ID) []objects.ID {
		return slices.DeleteFunc(slices.Clone(ids), func(id objects.ID) bool { return slices.Contains(other, id) })
	}
	first, second = only(first, second), only(second, first)
	for i, a := range first[:min(len(first), len(second))] {
		name, other := cluster.RandomName{Prefix: a, Length: len(a.Name)}, second[i].Name
		for !strings.HasPrefix(other, name.Prefix.Name) {
			cut := name.Prefix.Name[:len(name.Prefix.Name)-1]
			name.Prefix.Name = cut[:strings.LastIndexAny(cut, "-.")+1]
		}
		if a.Kind == second[i].Kind && len(other) == name.Length && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// describeNoise lists what has been masked.
func (b *baseline) describeNoise() string {
	var lines []string
	for f, variation := range b.noise.Varying {
		lines = append(lines, fmt.Sprintf("%s: %s", f, variation))
	}
	for _, name := range b.names {
		name.Prefix.Name += "*"
		lines = append(lines, fmt.Sprintf("%s: its name", name.Prefix))
	}
	if slices.Sort(lines); len(lines) == 0 {
		return ""
	}
	return "Masked, since it differs between clean runs:\n" + trace.Indent(trace.Abridge(lines)...)
}
