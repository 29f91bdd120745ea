package reconcilertest

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
)

// process is one life of the controllers, or of the admission handlers.
type process struct {
	*host.Host
	client string
	// dead is set from a crash or a stop on. No request of the process then reaches a server.
	dead    atomic.Bool
	stopped bool
}

func (r *run) start(client string, definitions []controller.Definition) (*process, error) {
	p := &process{client: client}
	// client-go logs to the context's logger, and otherwise to standard error.
	ctx := logr.NewContext(r.ctx, logr.Discard())
	ctx = kubeconfig.WithReader(ctx, func(data []byte) (*rest.Config, error) { return r.readKubeconfig(p, data) })
	log := zap.New(logCore{LevelEnabler: zap.InfoLevel, journal: &r.journal})
	var err error
	p.Host, err = host.New(ctx, host.Options{
		Config: r.config(r.cluster(""), p), Namespace: r.options.Namespace, Manual: true, Strict: true, MeterProvider: r.meters,
		Logger:  func(name string) *zap.Logger { return log.Named(cmp.Or(name, "process")) },
		Observe: func(report loop.Report) { r.observe(p, report) },
	}, definitions...)
	if err != nil {
		return nil, err
	}
	p.Start()
	r.wait()
	return p, nil
}

func (r *run) startControllers() (err error) {
	r.controllers, err = r.start(controllersClient, r.roles.controllers)
	return err
}

// stop ends a process as a kill would: nothing that it still tries reaches a server.
func (r *run) stop(p *process) {
	if p == nil || p.stopped {
		return
	}
	r.guard.check(r, true)
	p.stopped = true
	p.dead.Store(true)
	if !r.await(p.Stop) {
		r.abort(NoLeaks, "the process does not stop: a reconcile, or a function given to controller.Go, ignores the end of its context")
	}
	for _, c := range r.allClusters() {
		if c.server != nil {
			c.server.CloseWatches(p.client)
		}
	}
}

// processes returns those that run.
func (r *run) processes() (running []*process) {
	for _, p := range []*process{r.controllers, r.handlers} {
		if p != nil && !p.stopped {
			running = append(running, p)
		}
	}
	return running
}

// loops returns those of the controllers that run, in the order of their definitions.
func (r *run) loops() (loops []*loop.Loop) {
	if r.controllers == nil || r.controllers.stopped {
		return nil
	}
	for _, scope := range r.controllers.Scopes {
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

func (r *run) observe(p *process, report loop.Report) {
	j, k := &r.journal, key{report.Controller, report.Key}
	ended := ""
	switch {
	case p.dead.Load():
	case report.Result.Failed():
		j.add(&j.errors, report.Err.Error())
		ended = fmt.Sprintf(": %s: %v", report.Result, report.Err)
	case report.Backoff:
		ended = fmt.Sprintf(": to be retried: %v", report.Err)
	case report.Again:
		ended = fmt.Sprintf(": requeue after %v", report.After)
	}
	if report.Again {
		j.add(&j.requeues, requeueText(report.After))
	}
	if report.Result == instruments.Panic && !p.dead.Load() && !r.expectsError(report.Err.Error()) {
		r.find(panicked, fmt.Sprintf("%s: %v", k, report.Err))
	}
	for _, text := range report.Flagged {
		// A run that failed may have meant to write the change.
		if !p.dead.Load() && !report.Backoff {
			r.find(NothingDropped, fmt.Sprintf("%s: %s", k, text))
		}
	}
	j.update(func() {
		// The run's line goes above those of its requests.
		j.story = append(j.story, "")
		copy(j.story[r.storyAt+1:], j.story[r.storyAt:])
		j.story[r.storyAt] = fmt.Sprintf("  %s runs (%s)%s", k, report.Trigger, ended)
		r.lastRun = &report
	})
}
