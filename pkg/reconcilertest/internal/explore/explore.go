// Package explore replays a row under faults, and reports the schedules whose end is wrong.
//
// It learns from clean runs what varies by itself, derives single faults from the clean run's requests, and with a
// budget goes on to random combinations. A failure is reported only if it happens again with no other schedule running.
package explore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/runner"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

type (
	fault   = runner.Fault
	outcome = runner.Outcome
)

// The environment variables that steer exploration.
const (
	ScheduleVariable = "TRIMTAB_TEST_SCHEDULE"
	BudgetVariable   = "TRIMTAB_TEST_BUDGET"
	SeedVariable     = "TRIMTAB_TEST_SEED"
)

// Options says how to explore one row.
type Options struct {
	// Only names the one schedule to replay.
	Only string
	// Budget is the time to spend on combinations of faults, and Seed picks them.
	Budget time.Duration
	Seed   uint64
	// Workers is how many schedules run at once.
	Workers int
	// Command runs the row again.
	Command string
}

// Result is what a row reports.
type Result struct {
	// Failures all have the same Report.
	Failures []capture.Failure
	// Notes are for the test's log.
	Notes []string
}

// explorer is the exploration of one row.
type explorer struct {
	Options
	*judge
	notes []string
}

// Row runs a row cleanly, and then under faults if its table asks for that.
func Row(plan *runner.Plan, options Options) Result {
	clean := plan.Execute(runner.Schedule{})
	e := &explorer{Options: options, judge: &judge{baseline: newBaseline(plan, clean)}}
	if clean.Advice != "" {
		e.notef("advice: %s", clean.Advice)
	}
	var failures []capture.Failure
	switch {
	case len(clean.Findings) > 0:
		failures = e.reportRun(clean)
	case plan.Explore && !plan.Row.Once && plan.Real == nil:
		failures = e.explore()
	}
	return Result{failures, e.notes}
}

func (e *explorer) notef(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

func (e *explorer) explore() []capture.Failure {
	if differing := e.calibrate(); differing != nil {
		return e.reportRun(differing)
	}
	defer func() {
		if masked := e.describeNoise(); masked != "" {
			e.notef("%s", masked)
		}
	}()
	if e.Only == cleanName {
		e.notef("it passes without faults:\n%s", trace.Indent(e.clean.Story...))
		return nil
	}
	singles := e.faults()
	if e.Only != "" {
		return e.replay(singles)
	}
	schedules := make([][]fault, len(singles))
	for i := range singles {
		schedules[i] = singles[i : i+1]
	}
	trials := e.tryAll(schedules)
	for _, t := range trials {
		e.advise(t)
	}
	if causes := e.confirm(trials); len(causes) > 0 {
		return e.reportCauses(causes, len(trials))
	}
	e.notePassed(trials)
	if e.Budget > 0 {
		return e.search(singles)
	}
	return nil
}

func (e *explorer) replay(singles []fault) []capture.Failure {
	faults, err := parse(e.Only, singles)
	if err != nil {
		return []capture.Failure{{Rule: string(trace.BadRow), Report: fmt.Sprintf("%v, which %s asks for", err, ScheduleVariable)}}
	}
	t := e.try(faults)
	e.advise(t)
	if causes := e.confirm([]*trial{t}); len(causes) > 0 {
		return e.reportCauses(causes, 1)
	}
	e.notef("it passes when %s:\n%s", t.Schedule.Words(), trace.Indent(t.Story...))
	return nil
}

func (e *explorer) advise(t *trial) {
	if t.advice != "" {
		e.notef("advice: when %s, %s", t.Schedule.Words(), t.advice)
	}
}

func (e *explorer) notePassed(trials []*trial) {
	impossible := 0
	for _, t := range trials {
		if t.Impossible {
			impossible++
		}
	}
	if e.notef("%d fault schedules pass", len(trials)-impossible); impossible > 0 {
		e.notef("%d more are left out, since the steps cannot happen that way", impossible)
	}
}

// tryAll runs schedules on every worker. It keeps little of those that pass.
func (e *explorer) tryAll(schedules [][]fault) []*trial {
	trials := make([]*trial, len(schedules))
	var group errgroup.Group
	group.SetLimit(e.Workers)
	for i, faults := range schedules {
		group.Go(func() error {
			t := e.try(faults)
			if trials[i] = t; !t.failed() {
				t.outcome = &outcome{Schedule: t.Schedule, Impossible: t.Impossible, Requests: t.Requests}
			}
			return nil
		})
	}
	_ = group.Wait() // No function returns an error.
	return trials
}

// confirm groups the failed trials by cause, each group's shortest first. It leaves out those that turn out to differ
// only by chance.
func (e *explorer) confirm(trials []*trial) [][]*trial {
	failed := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return !t.failed() })
	for _, t := range failed {
		if len(t.Findings) == 0 {
			e.learnMore(t.outcome)
		}
	}
	confirmed := map[*trial]bool{}
	for {
		for _, t := range failed {
			e.assess(t)
		}
		failed = slices.DeleteFunc(failed, func(t *trial) bool { return !t.failed() })
		causes := byCause(failed)
		at := slices.IndexFunc(causes, func(group []*trial) bool { return !confirmed[group[0]] })
		if at < 0 {
			return causes
		}
		confirmed[causes[at][0]] = true
		e.repeat(causes[at][0])
	}
}

// maxRepeats is how often a failed schedule is run again before it is taken to pass.
const maxRepeats = 6

// repeat runs a failed schedule with no other beside it. It makes the trial a pass if the difference turns out to be
// noise, or never comes back. A bug that follows map order may well need a few tries.
func (e *explorer) repeat(t *trial) {
	for range maxRepeats {
		again := e.try(t.Schedule.Faults)
		if again.failed() {
			return
		}
		if noise := e.noise.Clone(); len(t.Findings) == 0 && again.End != nil && len(noise.Learn(t.End, again.End)) > 0 && noise.Equal(t.End, again.End) {
			e.noise = noise
			if e.assess(t); !t.failed() {
				return
			}
		}
	}
	e.notef("%s failed once, and passed %d times when it ran alone. If runs share state, set Options.Serial. It was:\n%s",
		t.Schedule.Name(), maxRepeats, trace.Indent(t.findings()[0].Text))
	t.outcome = &outcome{Schedule: t.Schedule}
}

var digits = regexp.MustCompile(`\d+`)

// byCause groups trials by the first thing that is wrong with them, whatever fault brought it about.
func byCause(failed []*trial) (causes [][]*trial) {
	slices.SortStableFunc(failed, func(a, b *trial) int { return len(a.Story) - len(b.Story) })
	index := map[string]int{}
	for _, t := range failed {
		cause := t.cause
		if len(t.Findings) > 0 {
			cause, _, _ = strings.Cut(t.Findings[0].Text, "\n")
		}
		cause = digits.ReplaceAllString(cause, "")
		if _, known := index[cause]; !known {
			index[cause], causes = len(causes), append(causes, nil)
		}
		causes[index[cause]] = append(causes[index[cause]], t)
	}
	return causes
}
