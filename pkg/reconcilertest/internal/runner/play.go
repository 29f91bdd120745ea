package runner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

func (r *Run) playAll() {
	for r.phase = range r.plan.Phases {
		if r.play(r.plan.Phases[r.phase]); r.halted() {
			return
		}
		if r.cutShort {
			break
		}
	}
	for _, f := range r.schedule.Faults {
		if f.Recreates() {
			r.phase++
			r.recreate(f)
		}
	}
	if !r.halted() {
		r.conclude()
	}
}

func (r *Run) halted() bool { return r.outcome.Impossible || r.findings.Fatal() }

func (r *Run) play(phase Phase) {
	from, s := r.trace.Mark(), r.scheduler
	clear(s.retries)
	lagging, lags := r.schedule.Of(trace.SurvivesLag)
	if lags && r.phase == lagging.First {
		s.pump.lag = &lag{Fault: lagging}
	}
	coalescing, coalesces := r.schedule.Of(trace.SurvivesCoalescing)
	coalesces = coalesces && r.phase >= coalescing.First && r.phase <= coalescing.Last
	if coalesces && r.phase == coalescing.First {
		r.beginCoalescing(coalescing)
	}
	if phase.Action != nil {
		r.act(phase.Action)
	} else if err := r.begin(coalesces && coalescing.Down); err != nil {
		r.fail(err)
	}
	if r.halted() || coalesces && !r.coalesce(coalescing) {
		return
	}
	if r.plan.Row.Once {
		s.reconcileQueued()
	} else {
		s.settle(nil)
	}
	if r.phase >= lagging.Last {
		s.pump.lag = nil
	}
	if r.halted() {
		return
	}
	if r.phase < r.plan.Last() && r.plan.Phases[r.phase+1].Action.Writes {
		r.views.add(r.views.now(), "before:"+strconv.Itoa(r.phase+1), "just before "+r.plan.Moment(r.phase+1))
	}
	if r.plan.Explore && r.schedule.Clean() && !r.isReal() {
		r.outcome.notePhase(r)
	}
	if r.afterSettling(); r.halted() {
		return
	}
	for _, reason := range slices.Concat(r.processes.blocked(), r.processes.unhealthy()) {
		r.trace.Add(trace.Errors, reason)
		r.trace.Tellf("  %s", reason)
	}
	r.processes.guard.check(r.processes.caches(), true)
	r.checkInvariants()
	if len(phase.then) > 0 {
		r.expect(phase.then, from, "after "+r.plan.Moment(r.phase))
	}
}

func (r *Run) begin(down bool) (err error) {
	r.trace.Tellf("the controllers start")
	if err := r.Editor.Seed(slices.Concat(r.plan.rbac, r.plan.shared), r.plan.given); err != nil {
		return err
	}
	r.views.add(r.views.now(), "0", "the start")
	for _, f := range r.plan.Row.Failing {
		r.Fail(f)
	}
	if ps := r.processes; len(r.plan.handlers) > 0 {
		if ps.handlers, err = ps.start(cluster.AdmissionClient, r.plan.handlers); err != nil {
			return err
		}
		ps.pump.idleUntil(maxWaiting, func() bool { return !ps.waiting() })
		if err := r.serveWebhooks(ps.handlers); err != nil {
			return err
		}
	}
	if !down {
		r.processes.restart()
	}
	return nil
}

func (r *Run) act(s *Step) {
	r.trace.Tellf("step %d: %s", r.phase, s)
	switch problem := r.attempt(s); {
	case problem != "" && r.schedule.AltersSteps():
		// The step needs what the controllers have had no chance to do.
		r.outcome.Impossible = true
	case problem != "":
		r.findings.Abortf(trace.Unmet, "%s %s", r.plan.Moment(r.phase), problem)
	case s.Writes:
		r.views.add(r.views.now(), strconv.Itoa(r.phase), r.plan.Moment(r.phase))
	}
	r.processes.retryCaches()
}

// attempt carries out an action, and says what is wrong with the result.
func (r *Run) attempt(s *Step) (problem string) {
	for _, required := range s.Requires {
		if err := required.Verify(r, required, trace.Mark{}); err != nil {
			return fmt.Sprintf("cannot happen, since its precondition does not hold: %v", err)
		}
	}
	switch err := s.Act(r, s); {
	case s.Denied == nil && err != nil:
		return fmt.Sprintf("failed: %v", err)
	case s.Denied != nil && err == nil:
		return fmt.Sprintf("was admitted, and should be denied with %q", *s.Denied)
	case s.Denied != nil && !strings.Contains(err.Error(), *s.Denied):
		return fmt.Sprintf("should be denied with %q, but the message is: %v", *s.Denied, err)
	}
	return ""
}

func (r *Run) expect(expectations []*Step, since trace.Mark, when string) {
	for _, s := range expectations {
		// What a run with other versions and addresses did may read differently.
		if r.schedule.AltersSteps() || s.History && (!r.schedule.Clean() || r.schedule.Offset != 0) {
			continue
		}
		if err := s.Verify(r, s, since); err != nil {
			r.findings.Addf(trace.Unmet, "%s, %v", when, err)
		}
	}
}

func (r *Run) checkInvariants() {
	for _, s := range r.plan.invariants {
		if r.cutShort {
			return
		}
		if err := s.Verify(r, s, trace.Mark{}); err != nil {
			r.findings.Abortf(trace.Invariant, "%v", err)
		}
	}
}

func (r *Run) conclude() {
	r.expect(r.plan.final, trace.Mark{}, "at the end")
	if r.plan.Explore && !r.isReal() {
		r.outcome.noteEnd(r)
	}
	check := rules{r.env, r.scheduler, r.processes, r.Editor}
	if r.schedule.Clean() {
		check.checkVacuous(r.Matcher)
	}
	if r.plan.Row.Once || r.schedule.AltersSteps() {
		return
	}
	check.checkSettled()
	check.checkFinalizers()
	if r.schedule.Clean() && !r.plan.Waives(trace.Idempotent) && !r.plan.Waives(trace.Settles) {
		r.outcome.Advice = check.checkIdempotent()
	}
}
