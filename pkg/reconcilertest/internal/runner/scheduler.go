package runner

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/workloads"
)

const (
	// maxReconcilesOfKey and maxReconciles are where settling is given up as a hot loop.
	maxReconcilesOfKey = 200
	maxReconciles      = 20000
	// maxRetries is how often a failing key is retried while nothing else changes.
	maxRetries = 6
	// maxBlocked is how long a reconcile or a stop may block, and maxWaiting how long a key may wait for caches.
	maxBlocked = time.Hour
	maxWaiting = 2 * time.Minute
	// maxRecovery is the longest requeue that counts as a way to recover from a fault.
	maxRecovery = 10 * time.Minute
)

// scheduler decides what happens next: an event, a reconcile, a retry, or a move of the workload controllers.
type scheduler struct {
	*env
	injector  *injector
	pump      *pump
	processes *processes
	stepper   *stepper
	// workloads is nil without stand-ins.
	workloads *workloads.Controllers
	// order is nil unless keys are taken in a random order.
	order *rand.Rand
	// afterReconcile is told of each, and of whether a fault struck it.
	afterReconcile func(struck bool)

	retries map[key]int
	// wasStruck is set once a fault has struck a request.
	wasStruck bool
	// advancing is set while the clock moves, and requeues fire by themselves.
	advancing bool
}

// settling is the state of one attempt to settle.
type settling struct {
	from              trace.Mark
	reconciles, fired map[key]int
	total, moves      int
	// turn is the controller whose key is next, so that none starves another.
	turn int
}

// settle reconciles until nothing is queued, waiting or worth retrying, or until stop, if given, says so.
func (s *scheduler) settle(stop func() bool) {
	state := &settling{from: s.trace.Mark(), reconciles: map[key]int{}, fired: map[key]int{}}
	for !s.findings.Aborted() && !s.pump.lag.yields() && (stop == nil || !stop()) {
		if s.processes.crashed() {
			s.trace.Tellf("  the process starts again")
			s.processes.restart()
			clear(s.retries)
		}
		s.pump.deliver()
		switch {
		case s.reconcileOne(state), s.pump.lag.next(s), s.moveWorkloads(state), s.retry():
		case s.processes.waiting():
			if !s.pump.idleUntil(maxWaiting, func() bool { return !s.processes.waiting() || s.processes.queued() }) {
				s.findings.Abortf(trace.Settles, "after %v something still waits for its caches: %s", maxWaiting, strings.Join(s.processes.blocked(), "; "))
			}
		case s.fireRequeues(state):
		case !s.isReal() || s.processes.atRest():
			return
		}
	}
}

// reconcileQueued reconciles the keys that are queued now, and none that those queue.
func (s *scheduler) reconcileQueued() {
	if s.isReal() {
		s.processes.atRest()
	}
	s.pump.deliver()
	s.pump.idleUntil(maxWaiting, func() bool { return !s.processes.waiting() })
	for _, l := range s.processes.loops() {
		for range l.Depth() {
			s.step(l, l.Step)
		}
	}
}

// reconcileOne takes one queued key, and reports false if there is none.
func (s *scheduler) reconcileOne(state *settling) bool {
	l, take := s.pick(state)
	if l == nil {
		return false
	}
	if report := s.step(l, take); report != nil {
		k := key{report.Controller, report.Key}
		state.total++
		state.reconciles[k]++
		if state.reconciles[k] > maxReconcilesOfKey || state.total > maxReconciles {
			s.findings.Abortf(trace.Settles, "%s", s.describeHotLoop(state, k))
		}
	}
	return true
}

func (s *scheduler) pick(state *settling) (_ *loop.Loop, take func() bool) {
	loops := s.processes.loops()
	// A controller that Trimtab hosts checks its caches against the API server before it leads, and so waits for them.
	stale := s.pump.lag.stale() && s.pump.lag.behind(s)
	ready := func(l *loop.Loop) bool { return l.Depth() > 0 && (!stale || s.processes.stock(l)) }
	if s.order != nil {
		queued := slices.DeleteFunc(s.processes.keys(), func(k keyStatus) bool { return k.State != loop.Queued || !ready(k.loop) })
		if len(queued) > 0 {
			k := queued[s.order.IntN(len(queued))]
			return k.loop, func() bool { return k.loop.StepKey(k.Key) }
		}
	}
	for range loops {
		l := loops[state.turn%len(loops)]
		state.turn++
		if ready(l) {
			return l, l.Step
		}
	}
	return nil, nil
}

// step takes a key from a loop, and returns the report if it was reconciled.
func (s *scheduler) step(l *loop.Loop, take func() bool) *loop.Report {
	from := s.trace.Mark()
	report := s.stepper.step(l, take)
	if report == nil {
		return nil
	}
	s.pump.lag.reconciled(s)
	k, struck := key{report.Controller, report.Key}, s.injector.struck.Swap(false)
	s.wasStruck = s.wasStruck || struck
	if !report.Backoff {
		delete(s.retries, k)
	} else if struck {
		s.retries[k]-- // The key is left as many tries as it has in the clean run.
	}
	for _, q := range s.trace.Requests(from) {
		if q.Write && q.Accepted && (!report.Backoff || q.Verb == "create" || q.Verb == "delete") {
			s.injector.progressed.Store(true)
		}
	}
	s.afterReconcile(struck)
	return report
}

// moveWorkloads lets the stand-ins make one change, and reports false if they have none to make.
func (s *scheduler) moveWorkloads(state *settling) bool {
	if s.workloads == nil {
		return false
	}
	told, err := s.workloads.Step(s.ctx)
	state.moves++
	switch {
	case err != nil:
		s.findings.Abortf(trace.BadRow, "the workload stand-ins: %v", err)
	case len(told) > 0 && state.moves > maxReconciles:
		s.findings.Abortf(trace.Settles, "the workload stand-ins never finish:\n%s", trace.Indent(told...))
	}
	for _, line := range told {
		s.trace.Tellf("  %s", line)
		s.injector.progressed.Store(true)
	}
	return len(told) > 0
}

// retry queues the keys in error backoff without moving the clock, so that no requested requeue fires by the way.
func (s *scheduler) retry() (retried bool) {
	if s.injector.progressed.Swap(false) {
		clear(s.retries)
	}
	for _, k := range s.processes.keys() {
		if k.State == loop.Idle && k.Last.Backoff && s.retries[k.key()] < maxRetries {
			s.retries[k.key()]++
			k.loop.Enqueue(k.Key, loop.Trigger{Reason: loop.Retry})
			retried = true
		}
	}
	return retried
}

// fireRequeues fires, without moving the clock, the requeues by which controllers get over a fault: those that the clean
// run does not ask for. After the last step it fires the others once too, since a poll also repairs what a failure left.
func (s *scheduler) fireRequeues(state *settling) (fired bool) {
	if s.schedule.Clean() || s.advancing {
		return false
	}
	var usual []Requeue
	if known := s.schedule.Requeues; len(known) > 0 {
		usual = known[min(s.phase, len(known)-1)]
	}
	for _, k := range s.processes.keys() {
		limit := maxRetries
		if slices.Contains(usual, Requeue{k.key(), k.Last.After}) {
			if limit = 0; s.wasStruck && s.phase >= s.plan.Last() {
				limit = 1
			}
		}
		if k.NextReason == loop.Requeue && k.Last.Again && k.Last.After <= maxRecovery && state.fired[k.key()] < limit {
			state.fired[k.key()]++
			k.loop.Enqueue(k.Key, loop.Trigger{Reason: loop.Requeue})
			fired = true
		}
	}
	return fired
}

// requeues returns those that are still to come.
func (s *scheduler) requeues() (all []Requeue) {
	for _, k := range s.processes.keys() {
		if k.NextReason == loop.Requeue {
			all = append(all, Requeue{k.key(), k.Last.After})
		}
	}
	return all
}

// nextTimer returns how long it is until the first requeue or retry, and at most limit.
func (s *scheduler) nextTimer(limit time.Duration, reasons ...loop.Reason) time.Duration {
	for _, k := range s.processes.keys() {
		if slices.Contains(reasons, k.NextReason) {
			limit = min(limit, time.Until(k.Next))
		}
	}
	return limit
}

func (s *scheduler) advance(d time.Duration) {
	s.advancing = true
	defer func() { s.advancing = false }()
	// Timers that the loops do not know of, such as a ticker's, are noticed at the end of a stride.
	stride := max(time.Second, d/100)
	for end := time.Now().Add(d); time.Now().Before(end) && !s.findings.Aborted(); {
		time.Sleep(max(1, s.nextTimer(min(stride, time.Until(end)), loop.Requeue, loop.Retry)))
		if !s.plan.Row.Once {
			s.settle(nil)
		}
	}
}

func (s *scheduler) describeHotLoop(state *settling, k key) string {
	counts := map[string]int{}
	for _, write := range trace.Writes(s.trace.Requests(state.from)) {
		counts[write]++
	}
	var lines []string
	for _, write := range slices.Sorted(maps.Keys(counts)) {
		if counts[write] > maxReconcilesOfKey/10 {
			lines = append(lines, fmt.Sprintf("%s, %d times", write, counts[write]))
		}
	}
	text := fmt.Sprintf("a hot loop: %s was reconciled %d times, and all keys %d times, with no end", k, state.reconciles[k], state.total)
	if len(lines) == 0 {
		return text + ". No write repeats: a reconcile asks to be requeued at once, or keeps making new keys"
	}
	return text + ". These writes repeat:\n" + trace.Indent(lines...) + lastChange(s.clusters.Home())
}
