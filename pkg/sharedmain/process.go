package sharedmain

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	knative "knative.dev/pkg/controller"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/logs"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/telemetry"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
)

// abortTimeout is how long cancelled reconciles get to return.
const abortTimeout = 5 * time.Second

// process is a running [Process].
type process struct {
	name       string
	created    time.Time
	flags      *flags
	connection connection
	servers    servers
	logs       *logs.Logs
	telemetry  *telemetry.Telemetry
	// legacy is nil without --legacy-metrics.
	legacy *telemetry.Legacy
	host   *host.Host
	client kubernetes.Interface
	// leader is nil without controllers, and webhook without admission handlers.
	leader            leader
	webhook           *webhook.Server
	started, stopping atomic.Bool
	// warm has what keepWarm returned for each controller at the start.
	warm map[string]func()
}

// run does all that can fail before it logs anything, so that a failure is the only line.
func (p Process) run(ctx context.Context, definitions []controller.Definition, prepared func(*process)) error {
	if problems := validation.IsDNS1123Label(p.Name); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a process: %s", p.Name, strings.Join(problems, "; "))
	}
	f, err := p.parseFlags(definitions)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if definitions, err = pick(f.controllers, definitions); err != nil {
		return err
	}
	r := &process{name: p.Name, flags: f, created: time.Now()}
	if r.connection, err = p.connect(f); err != nil {
		return err
	}
	defer r.servers.close()
	if err := r.servers.listen(ctx, f, r.connection.inPod); err != nil {
		return err
	}
	if err := r.connection.reach(ctx); ctx.Err() != nil {
		return nil // Being told to stop is no failure.
	} else if err != nil {
		return err
	}
	defer r.flush(ctx)
	if err := r.observe(cmp.Or[io.Writer](p.Log, os.Stderr)); err != nil {
		return err
	}
	prepared(r)
	if err := r.build(ctx, definitions); err != nil {
		return err
	}
	r.servers.serve(r)
	if p.Listening != nil {
		p.Listening(r.servers.addresses())
	}
	return r.serve(ctx)
}

func (p *process) observe(log io.Writer) (err error) {
	if p.logs, err = logs.New(p.name, log, p.flags.logFormat, p.flags.logLevel); err != nil {
		return err
	}
	p.telemetry, err = telemetry.New(telemetry.Options{
		Component: p.name, Logger: p.logs.Root(), Address: p.servers.addresses().Metrics, Secure: p.flags.metricsSecure,
	})
	if err == nil && p.flags.legacyMetrics {
		p.legacy, err = telemetry.NewLegacy(p.name)
	}
	return err
}

func (p *process) flush(ctx context.Context) {
	if p.telemetry != nil {
		if err := p.telemetry.Shutdown(context.WithoutCancel(ctx)); err != nil {
			p.logs.Root().Warn("Cannot send the last metrics and spans", zap.Error(err))
		}
	}
	if p.legacy != nil {
		p.legacy.Close()
	}
}

func (p *process) build(ctx context.Context, definitions []controller.Definition) (err error) {
	tracer := p.telemetry.TracerProvider().Tracer(instruments.Scope)
	options := host.Options{
		Config: p.connection.config, Namespace: p.connection.namespace, Workers: p.flags.workers,
		MeterProvider: p.telemetry.MeterProvider(), Gather: p.telemetry.Gather,
		Logger: func(name string) *zap.Logger {
			if name == "" {
				return p.logs.Root()
			}
			return p.logs.For(name)
		},
		Tracer: func() trace.Tracer {
			if p.telemetry.Tracing() {
				return tracer
			}
			return nil
		},
		Elect:     p.elect,
		Forwarder: p,
	}
	if p.legacy != nil {
		options.Observe = p.recordLegacy
	}
	values := klog.NewContext(knative.WithResyncPeriod(ctx, p.flags.resync), p.logs.Logr())
	if p.host, err = host.New(values, options, definitions...); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			p.host.Stop()
		}
	}()
	p.followConfig()

	// A client of its own, so that no reconciler's rate limit can delay a Lease.
	config := *p.host.Cluster.Config
	config.QPS = -1
	client, err := kubernetes.NewForConfigAndClient(&config, p.host.Cluster.HTTP)
	if err != nil {
		return err
	}
	p.client = client
	if p.leader, err = p.newLeader(client); err != nil {
		return err
	}
	p.divideCaches()
	if p.webhook, err = p.newWebhook(ctx, client); err != nil {
		return err
	}
	if err := p.listenForTokenReviews(ctx); err != nil {
		return err
	}
	p.connection.ensureNamespace(ctx, client, p.logs.Root())
	return instruments.ObserveStandings(options.MeterProvider, p.standings)
}

// followConfig uses a scope that is not one of the host's, so the process runs even if it may not read ConfigMaps.
func (p *process) followConfig() {
	scope := p.host.NewScope("")
	scope.FollowConfigMap("config-logging", func(data map[string]string) error {
		config, err := logs.Parse(data)
		if err == nil {
			p.logs.Apply(config)
		}
		return err
	})
	scope.FollowConfigMap("config-observability", func(data map[string]string) error {
		config, err := telemetry.Parse(data)
		if err != nil {
			return err
		}
		return p.telemetry.Apply(scope.Context(), config)
	})
}

func (p *process) recordLegacy(r loop.Report) {
	s := p.controller(r.Controller)
	name := cmp.Or(s.LegacyName, s.Name)
	// Knative counted a requeue as a failure.
	p.legacy.Reconciled(name, r.Key.Namespace, r.Result == instruments.Success, r.Took)
	p.legacy.QueueDepth(name, s.Loop.Depth())
}

// controller returns nil for a name that is unknown, or an admission handler's.
func (p *process) controller(name string) *host.Scope {
	for _, s := range p.host.Scopes {
		if s.Name == name && s.Loop != nil {
			return s
		}
	}
	return nil
}

func (p *process) serve(ctx context.Context) error {
	log, at := p.logs.Root(), p.servers.addresses()
	log.Info("Starting", zap.String("cluster", p.connection.config.Host), zap.String("namespace", p.connection.namespace),
		zap.String("probes", at.Probes), zap.String("metrics", at.Metrics), zap.String("debug", at.Debug))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.started.Store(true)
	p.host.Start()

	var parts sync.WaitGroup
	var leaderErr, webhookErr error
	if p.leader != nil {
		parts.Go(func() { leaderErr = p.leader.Run(ctx); cancel() })
	}
	if p.webhook != nil {
		parts.Go(func() { webhookErr = p.webhook.Run(ctx); cancel() })
	}
	<-ctx.Done()
	p.stopping.Store(true)
	log.Info("Draining")

	if !within(p.flags.drainTimeout, parts.Wait) {
		log.Warn("Cancelling the reconciles that are still running", zap.Duration("after", p.flags.drainTimeout))
	}
	if !within(abortTimeout, func() { p.host.Stop(); parts.Wait() }) {
		return errors.New("gave up on a reconcile that ignores its context; its Lease is left to expire")
	}
	log.Info("Stopped")
	return errors.Join(leaderErr, webhookErr)
}

// within reports whether f returned in time. If not, f goes on.
func within(limit time.Duration, f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}
