// Package host builds and runs a set of definitions against one cluster. It is the same code under sharedmain, the
// table harness and a stock Knative process, and it sets no process global.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Options is all that a host takes from outside. Only Config is required.
type Options struct {
	Config *rest.Config
	// Namespace is the system namespace, which holds the ConfigMaps. The default is "default".
	Namespace string
	// Logger returns a definition's logger, or for "" the process's. The default discards.
	Logger        func(name string) *zap.Logger
	MeterProvider metric.MeterProvider
	// Gather, if set, adds a registry to the Prometheus endpoint.
	Gather func(prometheus.Gatherer)
	// Tracer, Observe, Manual, Strict and Stock are those of [loop.Env].
	Tracer  func() trace.Tracer
	Observe func(loop.Report)
	Manual  bool
	Strict  bool
	Stock   bool
	// Scheme, if set, gives webhooks the kinds of Go types that do not tell their own.
	Scheme *runtime.Scheme
	// Finalizers are those whose removal no admission handler can deny. Native controllers add theirs as they are built.
	Finalizers []string
	// Workers is for controllers that choose no number themselves.
	Workers int
	// Elect is given each controller once its caches are filled. By default it leads every key at once.
	Elect func(*loop.Loop)
	// Forwarder is nil if keys cannot reach another replica.
	Forwarder Forwarder
}

// Host is a set of built definitions.
type Host struct {
	Options
	Cluster     *kube.Cluster
	Caches      *caches.Registry
	Instruments *instruments.Set
	// Scopes has one scope for each definition, in their order.
	Scopes []*Scope

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	shared  sync.Map
}

// New calls each definition's constructor, and makes no request. ctx gives values only: the host lives until
// [Host.Stop].
func New[D Defined](ctx context.Context, options Options, definitions ...D) (*Host, error) {
	if err := Check(definitions); err != nil {
		return nil, err
	}
	options.Namespace = cmp.Or(options.Namespace, "default")
	if options.Logger == nil {
		options.Logger = func(string) *zap.Logger { return zap.NewNop() }
	}
	if options.MeterProvider == nil {
		options.MeterProvider = noop.NewMeterProvider()
	}
	h := &Host{Options: options}
	h.ctx, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	inner := make([]Definition, len(definitions))
	for i, d := range definitions {
		inner[i] = d.defined()
	}
	if err := h.build(inner); err != nil {
		h.cancel()
		return nil, err
	}
	return h, nil
}

func (h *Host) build(definitions []Definition) (err error) {
	if h.Instruments, err = instruments.New(h.MeterProvider); err != nil {
		return err
	}
	if h.Cluster, err = kube.NewCluster("", h.Config, h.Instruments.Request); err != nil {
		return err
	}
	log := h.Logger("")
	h.ctx = injection.WithConfig(logging.WithLogger(h.ctx, log.Sugar()), h.Cluster.Config)
	h.Caches = caches.NewRegistry(h.ctx, h.Cluster, controller.GetResyncPeriod(h.ctx), log)
	err = recovered(func() error {
		// This makes every linked informer, which costs little. Only those that a constructor asks for are started.
		h.ctx, _ = injection.Default.SetupInformers(h.ctx, h.Cluster.Config)
		return nil
	})
	if err != nil {
		return fmt.Errorf("setting up injected clients: %w", err)
	}
	for _, d := range definitions {
		s := h.NewScope(d.name)
		if err := recovered(func() error { return d.build(s) }); err != nil {
			return fmt.Errorf("building %s: %w", d.name, err)
		}
		if s.err != nil {
			return fmt.Errorf("building %s: %w", d.name, s.err)
		}
		if s.Loop != nil {
			s.Loop.SetLeaderWork(s.leaderWork)
		} else if len(s.leaderWork) > 0 {
			return fmt.Errorf("building %s: only a controller has a leader to run work on", d.name)
		}
		h.Scopes = append(h.Scopes, s)
	}
	return nil
}

// recovered turns a panic, which is how injection reports a mistake, into an error.
func recovered(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return f()
}

// Start runs the informers, and each definition as soon as its own are filled. It does not block.
func (h *Host) Start() {
	for _, s := range h.Scopes {
		s.started.Store(true)
	}
	h.Caches.Start()
	for _, s := range h.Scopes {
		if s.Loop != nil {
			h.running.Go(s.Loop.Work)
		}
		h.running.Go(func() { h.activate(s) })
	}
}

func (h *Host) activate(s *Scope) {
	for {
		patience, cancel := context.WithTimeout(h.ctx, time.Second)
		err := s.Caches.WaitSynced(patience)
		cancel()
		if h.ctx.Err() != nil {
			return
		}
		if err == nil {
			break
		}
		if s.Blocked() {
			if !s.Dormant() {
				s.Logger.Warn("Waiting for cache sync", zap.Strings("because", s.Caches.Problems()))
			}
			if s.Caches.WaitSynced(h.ctx) != nil {
				return
			}
		}
	}
	for _, f := range s.background {
		h.running.Go(func() { f(s.ctx) })
	}
	s.ready.Store(true)
	s.Logger.Info("Started")
	switch {
	case s.Loop == nil:
	case h.Elect != nil:
		h.Elect(s.Loop)
	default:
		drain := s.Loop.Lead(h.ctx, reconciler.UniversalBucket(), nil)
		<-h.ctx.Done()
		drain()
	}
}

// Stop cancels every reconcile and informer, and waits for the reconciles to return. To let reconciles finish, drain the terms first.
func (h *Host) Stop() {
	h.cancel()
	h.running.Wait()
}

// Ready returns nil once every definition runs or is dormant. Otherwise each line names one that does not, and why.
func (h *Host) Ready() error {
	var errs []error
	for _, s := range h.Scopes {
		if err := s.Ready(); err != nil && !s.Dormant() {
			errs = append(errs, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Ready returns nil once the definition runs, and as long as its caches are not refused.
func (s *Scope) Ready() error {
	if problems := s.Caches.Problems(); len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	if !s.ready.Load() {
		return errors.New("starting")
	}
	return nil
}

// Dormant reports whether the definition waits for a CRD that need not be installed.
func (s *Scope) Dormant() bool {
	return s.Optional != nil && meta.IsNoMatchError(s.Optional.Problem())
}

// Blocked reports whether something that the definition needs is failing, and not just slow.
func (s *Scope) Blocked() bool { return s.Caches.Failing() }

// Shared returns the host's one value of a type, making it on first use. Concurrent first uses may each call create.
func Shared[T any](h *Host, create func() *T) *T {
	key := (*T)(nil)
	value, ok := h.shared.Load(key)
	if !ok {
		value, _ = h.shared.LoadOrStore(key, create())
	}
	return value.(*T)
}
