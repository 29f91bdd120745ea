package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// process is one life of the controllers, or of the admission handlers.
type process struct {
	*host.Host
	client string
	// dead is set from a crash or a stop on. No request of the process then reaches a server.
	dead    atomic.Bool
	stopped bool
}

// processes starts and stops a run's controllers and admission handlers, and tells what their keys are doing.
type processes struct {
	*env
	wire  *wire
	pump  *pump
	guard *cacheGuard
	// meters is nil unless the row expects a metric.
	meters metric.MeterProvider
	// reported is told of each reconcile, on its goroutine.
	reported func(loop.Report)

	controllers, handlers *process
}

func (ps *processes) start(client string, definitions []controller.Definition) (*process, error) {
	p := &process{client: client}
	// client-go logs to the context's logger, and otherwise to standard error.
	ctx := logr.NewContext(context.WithValue(ps.ctx, processKey{}, p), logr.Discard())
	ctx = kubeconfig.WithReader(ctx, func(data []byte) (*rest.Config, error) { return ps.wire.readKubeconfig(p, data) })
	logger := ps.trace.Logger()
	var elect func(*loop.Loop)
	if client == cluster.AdmissionClient {
		elect = func(*loop.Loop) {} // A definition that also has a controller leads only in the controllers' process.
	}
	var err error
	p.Host, err = host.New(ctx, host.Options{
		Config: ps.wire.config(ps.clusters.Home(), client, p), Namespace: ps.plan.Namespace, MeterProvider: ps.meters,
		Scheme: ps.plan.Scheme, Finalizers: slices.Clone(ps.plan.finalizers), Elect: elect, Manual: true, Strict: true, Stock: !ps.plan.Hosted,
		Logger:  func(name string) *zap.Logger { return logger.Named(cmp.Or(name, "process")) },
		Observe: ps.reported,
	}, definitions...)
	if err != nil {
		return nil, err
	}
	p.Start()
	ps.pump.wait()
	return p, nil
}

// restart stops the controllers if they run, and builds them again.
func (ps *processes) restart() {
	ps.stop(ps.controllers)
	var err error
	if ps.controllers, err = ps.start(cluster.ControllersClient, ps.plan.controllers); err != nil {
		ps.findings.Abortf(trace.BadRow, "%v", err)
	}
}

// stop ends a process as a kill would: nothing that it still tries reaches a server.
func (ps *processes) stop(p *process) {
	if p == nil || p.stopped {
		return
	}
	ps.guard.check(ps.caches(), true)
	p.stopped = true
	p.dead.Store(true)
	if !ps.pump.await(p.Stop) {
		ps.findings.Abortf(trace.NoLeaks, "the process does not stop: a reconcile, or a function given to controller.Go, ignores the end of its context")
	}
	for _, c := range ps.clusters.All() {
		if c.Server != nil {
			c.Server.CloseWatches(p.client)
		}
	}
}

// crashed reports whether the controllers have been killed by a fault.
func (ps *processes) crashed() bool {
	return ps.controllers != nil && ps.controllers.dead.Load() && !ps.controllers.stopped
}

func (ps *processes) running() (running []*process) {
	for _, p := range []*process{ps.controllers, ps.handlers} {
		if p != nil && !p.stopped {
			running = append(running, p)
		}
	}
	return running
}

func (ps *processes) scopes() (scopes []*host.Scope) {
	for _, p := range ps.running() {
		scopes = append(scopes, p.Scopes...)
	}
	return scopes
}

func (ps *processes) caches() (all []*caches.Cache) {
	for _, p := range ps.running() {
		all = append(all, p.Caches.All()...)
	}
	return all
}

// retryCaches is for when a CRD or a permission may have come that a cache waits for.
func (ps *processes) retryCaches() {
	for _, p := range ps.running() {
		p.Caches.Retry()
	}
}

// loops returns those of the controllers that run, in the order of their definitions.
func (ps *processes) loops() (loops []*loop.Loop) {
	if ps.controllers == nil || ps.controllers.stopped {
		return nil
	}
	for _, scope := range ps.controllers.Scopes {
		if scope.Loop != nil {
			loops = append(loops, scope.Loop)
		}
	}
	return loops
}

// key is one key of one controller.
type key struct {
	controller string
	loop.Key
}

func (k key) String() string {
	if k.Namespace == "" {
		return k.controller + " " + k.Name
	}
	return k.controller + " " + k.Key.String()
}

type keyStatus struct {
	loop.KeyStatus
	loop *loop.Loop
}

func (k keyStatus) key() key { return key{k.loop.Name(), k.Key} }

func (ps *processes) keys() (all []keyStatus) {
	for _, l := range ps.loops() {
		for _, status := range l.Keys() {
			all = append(all, keyStatus{status, l})
		}
	}
	return all
}

// stock reports whether a controller is explored as its own framework runs it.
func (ps *processes) stock(l *loop.Loop) bool { return l.Adapted() && !ps.plan.Hosted }

func (ps *processes) resync() {
	for _, l := range ps.loops() {
		l.Resync()
	}
}

func (ps *processes) queued() bool {
	return slices.ContainsFunc(ps.loops(), func(l *loop.Loop) bool { return l.Depth() > 0 })
}

// waiting reports whether a key waits for caches, or a definition that nothing blocks has yet to start.
func (ps *processes) waiting() bool {
	return slices.ContainsFunc(ps.scopes(), func(s *host.Scope) bool { return !s.Blocked() && s.Ready() != nil }) ||
		ps.controllers != nil && !ps.controllers.stopped && slices.ContainsFunc(ps.controllers.Scopes, func(s *host.Scope) bool {
			return !s.Blocked() && s.Loop != nil && !s.Loop.Leading()
		}) ||
		slices.ContainsFunc(ps.keys(), func(k keyStatus) bool { return k.State == loop.Waiting })
}

// blocked says why each definition that cannot run cannot.
func (ps *processes) blocked() (reasons []string) {
	for _, scope := range ps.scopes() {
		if err := scope.Ready(); err != nil {
			reasons = append(reasons, fmt.Sprintf("%s is blocked: %v", scope.Name, err))
		}
	}
	return reasons
}
