package reconcilertest

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// run is one execution of a row, under one schedule. Fields with no lock named belong to the goroutine that drives it.
type run struct {
	*plan
	schedule schedule
	ctx      context.Context
	journal  journal
	// meters and metrics are nil unless the row expects a metric.
	meters  metric.MeterProvider
	metrics *sdkmetric.ManualReader

	clustersMu sync.Mutex
	clusters   map[string]*cluster

	controllers, handlers *process
	guard                 cacheGuard
	lag                   *lag
	retries               map[key]int
	// progressed is set by whatever gives a failing key new hope.
	progressed, reconciling, aborted atomic.Bool
	// struck is set from a schedule's fault until the end of the reconcile that it hit.
	struck atomic.Bool

	// Guarded by the journal's lock.
	traps   []*trap
	storyAt int
	lastRun *loop.Report
	// reached holds the clusters that a controller or a function of the row has asked for.
	reached map[string]bool
	// instruments holds the name stems of all instruments, used or not.
	instruments map[string]bool

	// applied is what the row last gave for each object, and aliases the real UIDs of those that it made up.
	applied       map[identity]*object
	aliases       map[types.UID]types.UID
	rowFinalizers map[string]bool

	phase   int
	outcome *outcome
}

func (r *run) isReal() bool { return r.suite.real != nil }

// find records a broken rule, once, unless it is waived.
func (r *run) find(rule Rule, text string) {
	r.journal.update(func() {
		if f := (finding{rule, text}); r.waived[rule] == "" && !slices.Contains(r.journal.findings, f) {
			r.journal.findings = append(r.journal.findings, f)
		}
	})
}

// abort is for what the run cannot go on from.
func (r *run) abort(rule Rule, text string) {
	if !r.aborted.Swap(true) {
		r.find(rule, text)
	}
}

// execute runs the row once.
func (p *plan) execute(t *testing.T, s schedule) *outcome {
	r := &run{
		plan: p, schedule: s, outcome: &outcome{schedule: s},
		clusters: map[string]*cluster{}, retries: map[key]int{}, reached: map[string]bool{}, instruments: map[string]bool{},
		applied: map[identity]*object{}, aliases: map[types.UID]types.UID{}, rowFinalizers: map[string]bool{},
		journal: journal{
			counts: map[string]int{}, seen: map[types.UID]sighting{}, uids: map[identity]types.UID{},
			written: map[string][]schema.GroupVersionResource{}, heartbeats: map[identity]bool{},
		},
	}
	if r.isReal() {
		r.live()
	} else if leaked := inBubble(t, r.live); len(leaked) > 0 {
		r.find(NoLeaks, "goroutines outlive the process:\n"+indent(strings.Join(leaked, "\n")))
	}
	r.journal.update(func() { r.outcome.findings, r.outcome.story = r.journal.findings, r.journal.story })
	return r.outcome
}

// live is the whole life of a run.
func (r *run) live() {
	ctx, cancel := context.WithCancel(context.Background())
	r.ctx = ctx
	defer func() {
		if value := recover(); value != nil {
			r.abort(panicked, fmt.Sprintf("a function of the row panicked: %v\n%s", value, debug.Stack()))
		}
		r.stop(r.controllers)
		r.stop(r.handlers)
		cancel()
		for _, c := range r.allClusters() {
			c.close()
		}
	}()
	if r.options.Context != nil {
		r.ctx = r.options.Context(ctx)
	}
	if r.any(func(s *step) bool { return s.verb == verbMetric }) {
		r.metrics = sdkmetric.NewManualReader()
		r.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics), sdkmetric.WithView(r.noteInstrument))
	}
	for r.phase = range r.phases {
		if r.play(r.phases[r.phase]); r.halted() {
			return
		}
	}
	if r.schedule.recreate != nil {
		r.phase++
		r.recreate()
	}
	if !r.halted() {
		r.conclude()
	}
}

// halted reports whether the run is over early. With [Settles] waived, a hot loop ends only its own settling.
func (r *run) halted() bool {
	found := false
	r.journal.update(func() { found = len(r.journal.findings) > 0 })
	if !found && !r.outcome.impossible {
		r.aborted.Store(false)
	}
	return r.aborted.Load()
}

func (r *run) begin() (err error) {
	r.journal.tell("the controllers start")
	if err := r.seed(); err != nil {
		return err
	}
	for _, q := range r.row.Failing {
		r.arm(q)
	}
	if len(r.roles.handlers) > 0 {
		if r.handlers, err = r.start(admissionClient, r.roles.handlers); err != nil {
			return err
		}
		if err := r.admit(); err != nil {
			return err
		}
	}
	if r.schedule.down && r.schedule.first == 0 {
		return nil
	}
	return r.startControllers()
}

func (r *run) play(ph phase) {
	from, s := r.journal.mark(), &r.schedule
	clear(r.retries)
	if s.lagging != nil && r.phase == s.first {
		r.lag = &lag{watched: *s.lagging}
	}
	if s.down && r.phase == s.first {
		r.stop(r.controllers)
		r.journal.tell("FAULT: the process stops")
	}
	if s.merged && r.phase == s.first {
		r.outcome.generations = r.generations()
	}
	if ph.action == nil {
		if err := r.begin(); err != nil {
			r.abort(badRow, err.Error())
		}
	} else {
		r.act(ph.action)
	}
	if r.aborted.Load() {
		return
	}
	if s.rule == SurvivesCoalescing && r.phase >= s.first && r.phase <= s.last && !r.coalesce() {
		return
	}
	if r.row.Once {
		r.runOnce()
	} else {
		r.settle(nil)
	}
	if r.phase >= s.last {
		r.lag = nil
	}
	if r.halted() {
		return
	}
	r.noteHeldUp()
	r.guard.check(r, true)
	r.checkInvariants()
	r.expect(ph.then, from)
}

func (r *run) act(s *step) {
	r.journal.tell("step %d: %s", r.phase, s)
	err := s.act(r, s)
	problem := ""
	switch {
	case s.denied == nil && err != nil:
		problem = fmt.Sprintf("failed: %v", err)
	case s.denied != nil && err == nil:
		problem = fmt.Sprintf("was admitted, and should be denied with %q", *s.denied)
	case s.denied != nil && !strings.Contains(err.Error(), *s.denied):
		problem = fmt.Sprintf("should be denied with %q, but the message is: %v", *s.denied, err)
	}
	if problem != "" && r.schedule.altersSteps() {
		// The step needs what the controllers have had no chance to do.
		r.impossible()
	} else if problem != "" {
		r.abort(unmet, fmt.Sprintf("step %d (%s) %s", r.phase, s, problem))
	}
	// The step may have brought a CRD or a permission that a cache waits for.
	for _, p := range r.processes() {
		p.Caches.Retry()
	}
}

func (r *run) expect(expectations []*step, since mark) {
	for _, s := range expectations {
		if r.schedule.altersSteps() || s.history && r.schedule.rule != "" {
			continue
		}
		if err := s.verify(r, s, since); err != nil {
			when := "at the end"
			if !slices.Contains(r.final, s) {
				when = "after " + r.moment(r.phase)
			}
			r.find(unmet, fmt.Sprintf("%s, %v", when, err))
		}
	}
}

// moment names a phase.
func (p *plan) moment(phase int) string {
	if phase == 0 {
		return "the start"
	}
	return fmt.Sprintf("step %d (%s)", phase, p.phases[phase].action)
}

func (r *run) conclude() {
	r.expect(r.final, mark{})
	if r.options.Explore && !r.isReal() {
		r.record()
	}
	if r.schedule.rule == "" {
		r.checkTraps()
		r.checkClusters()
	}
	if r.row.Once || r.schedule.altersSteps() {
		return
	}
	r.checkSettled()
	r.checkFinalizers()
	if r.schedule.rule == "" && r.waived[Idempotent] == "" && r.waived[Settles] == "" {
		r.checkIdempotent()
	}
}
