package runner

import (
	"context"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/apiserver"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/expect"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/realcluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/workloads"
)

// env is what all parts of a run share.
type env struct {
	plan     *Plan
	schedule Schedule
	ctx      context.Context
	trace    *trace.Trace
	findings *trace.Findings
	clusters *cluster.Set
	// converters is nil until the handlers have started.
	converters atomic.Pointer[[]*webhook.Converter]
	// phase belongs to the goroutine that drives the run.
	phase int
}

func (e *env) isReal() bool { return e.plan.Real != nil }

// Run is one execution of a row, under one schedule. Its exported fields and methods are for the row's steps.
type Run struct {
	*env
	// Matcher has the context of the row's own functions, its clusters and its editor.
	expect.Matcher
	// Meters is nil unless the row expects a metric.
	Meters *expect.Meters

	scheduler *scheduler
	processes *processes
	outside   *outside
	views     *views
	outcome   *Outcome
	// cutShort is set once a fault has deleted an owner, after which the row's later steps mean nothing.
	cutShort bool
}

// Execute runs the row once. Runs in memory may be concurrent.
func (p *Plan) Execute(s Schedule) *Outcome {
	e := &env{plan: p, schedule: s, trace: &trace.Trace{}, findings: &trace.Findings{Waived: p.Row.Waived}}
	r := &Run{env: e, outcome: &Outcome{Schedule: s}}
	if e.isReal() {
		onNewGoroutine(r.live)
	} else if leaked := inBubble(r.live); len(leaked) > 0 {
		e.findings.Addf(trace.NoLeaks, "goroutines outlive the process:\n%s", trace.Indent(leaked...))
	}
	r.outcome.Findings, r.outcome.Story = e.findings.All(), e.trace.Story()
	return r.outcome
}

// live is the whole life of a run.
func (r *Run) live() {
	ctx, cancel := context.WithCancel(context.Background())
	finished := false
	r.assemble(ctx)
	defer func() {
		if value := recover(); value != nil {
			r.findings.Abortf(trace.Panicked, "a function of the row panicked: %v\n%s", value, panicStack(debug.Stack()))
		} else if !finished {
			r.findings.Abortf(trace.BadRow, "a function of the row ended its goroutine, as t.Fatal does: return an error instead")
		}
		r.processes.stop(r.processes.controllers)
		r.processes.stop(r.processes.handlers)
		cancel()
		for _, c := range r.clusters.All() {
			c.Close()
		}
	}()
	if r.plan.Context != nil {
		r.ctx = r.plan.Context(r.ctx)
	}
	r.Context = context.WithValue(r.ctx, rowKey{}, true)
	r.playAll()
	finished = true
}

// assemble makes the parts of a run.
func (r *Run) assemble(ctx context.Context) {
	e := r.env
	in := &injector{faults: e.schedule.Faults}
	w, events := &wire{env: e, injector: in}, &pump{env: e}
	r.outside = &outside{wire: w, states: map[string]func() ([]byte, error){}}
	e.ctx = context.WithValue(ctx, outsideKey{}, r.outside)
	e.clusters = &cluster.Set{
		Ledger: cluster.Ledger{RandomNames: e.schedule.RandomNames},
		Open:   e.open, CRDs: slices.Concat(e.plan.crds, e.plan.inferred), Fail: e.fail,
		Connect: func(c *cluster.Cluster, client string) *rest.Config { return w.config(c, client, nil) },
	}
	r.Matcher = expect.Matcher{Clusters: e.clusters, Editor: cluster.NewEditor(ctx, e.clusters), Kinds: e.plan.Kinds}
	r.views = &views{env: e}
	r.processes = &processes{env: e, wire: w, pump: events, guard: &cacheGuard{env: e}}
	steps := &stepper{env: e, processes: r.processes, views: r.views, triggers: map[key]string{}}
	r.processes.reported = func(report loop.Report) { steps.report.Store(&report) }
	events.catchUp = r.processes.catchUp
	events.delivered = func(c *cluster.Cluster, d apiserver.Delivery) {
		if d.Watch.Client == cluster.ControllersClient {
			steps.noteDelivery(c, d)
			r.outcome.noteDelivery(e.phase, Watched{c.Name, d.Watch.Resource.GroupResource()})
		}
	}
	r.scheduler = &scheduler{
		env: e, injector: in, pump: events, processes: r.processes, stepper: steps,
		afterReconcile: r.afterReconcile, retries: map[key]int{},
	}
	if f, ok := e.schedule.Of(trace.SurvivesReordering); ok {
		r.scheduler.order = rand.New(rand.NewPCG(f.Seed, 0))
	}
	if e.plan.Workloads {
		r.scheduler.workloads = workloads.New(e.clusters)
	}
	if e.plan.Any(func(s *Step) bool { return s.Verb == VerbMetric }) {
		r.Meters = expect.NewMeters()
		r.processes.meters = r.Meters.Provider
	}
}

func (e *env) fail(err error) { e.findings.Abortf(trace.BadRow, "%v", err) }

// open falls back on an empty server in memory, so that a run whose real cluster failed can end in good order.
func (e *env) open(name string) (_ cluster.Backend, err error) {
	if e.isReal() {
		var tenancy *realcluster.Tenancy
		run := realcluster.Run{Ledger: &e.clusters.Ledger, CRDs: e.clusters.CRDs, Fail: e.fail, OwnerPermissions: e.plan.OwnerPermissions, Converter: e.converter}
		if tenancy, err = e.plan.Real.Open(name, run); err == nil {
			return tenancy, nil
		}
	}
	memory := cluster.NewMemory(name, apiserver.Options{Offset: e.schedule.Offset, OwnerPermissions: e.plan.OwnerPermissions})
	e.serveConverters(memory.Server)
	return memory, err
}

// Trace is what has happened so far.
func (r *Run) Trace() *trace.Trace { return r.trace }

// Loader loads objects as the row's are.
func (r *Run) Loader() objects.Loader { return r.plan.Loader }

// Canonical reports whether this is the run that golden files are written from.
func (r *Run) Canonical() bool { return r.schedule.Clean() && r.schedule.Offset == 0 && !r.isReal() }

// Advance moves the clock.
func (r *Run) Advance(d time.Duration) { r.scheduler.advance(d) }

// Restart stops the controllers and builds them again.
func (r *Run) Restart() { r.processes.restart() }

// Workloads returns the stand-ins, or nil if the table has none.
func (r *Run) Workloads() *workloads.Controllers { return r.scheduler.workloads }

// Fail makes later requests fail. An outage of a whole cluster also breaks the watches that are open.
func (r *Run) Fail(f Failure) {
	r.scheduler.injector.arm(f)
	if c := r.clusters.Get(f.Cluster); c.Server != nil && f.isOutage() {
		c.Server.CloseWatches(cluster.ControllersClient)
		r.awaitNoCache(time.Minute, func(cache *caches.Cache) bool {
			return cache.Problem() == nil && (cache.Cluster().Name == "") == (f.Cluster == "")
		})
	}
}

// Heal ends every failure, and gives broken watches the time to resume.
func (r *Run) Heal() {
	r.scheduler.injector.heal()
	r.awaitNoCache(2*time.Minute, func(cache *caches.Cache) bool { return cache.Problem() != nil })
}

func (r *Run) awaitNoCache(limit time.Duration, match func(*caches.Cache) bool) {
	r.processes.pump.idleUntil(limit, func() bool { return !slices.ContainsFunc(r.processes.caches(), match) })
}
