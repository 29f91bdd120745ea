package knative

import (
	"context"
	"errors"
	"os"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"knative.dev/pkg/configmap"
	knative "knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
)

// Constructor turns a controller into one for Knative's own sharedmain. It takes that process's connection, logger,
// OpenTelemetry providers and buckets, and runs informers of its own. A Knative constructor cannot return an error, so
// a definition that fails to build is reported as theirs are, with the logger's Fatal.
func Constructor(definition controller.Definition) injection.ControllerConstructor {
	return func(ctx context.Context, _ configmap.Watcher) *knative.Impl {
		log := logging.FromContext(ctx)
		g := &guest{terms: map[string]*term{}}
		if err := g.start(ctx, log.Desugar(), definition); err != nil {
			log.Fatalw("Cannot build the controller "+definition.Name(), zap.Error(err))
		}
		// Nothing is ever enqueued here. The Impl is there to take part in leader election.
		return knative.NewContext(ctx, g, knative.ControllerOptions{WorkQueueName: definition.Name(), Logger: log, Concurrency: 1})
	}
}

// guest passes a stock process's promotions on to a loop.
type guest struct {
	mu sync.Mutex
	// loop is nil until its caches are filled.
	loop  *loop.Loop
	terms map[string]*term
}

var _ reconciler.LeaderAware = (*guest)(nil)

type term struct {
	bucket reconciler.Bucket
	// drain is nil until the loop leads the bucket.
	drain func()
}

func (g *guest) start(ctx context.Context, log *zap.Logger, definition controller.Definition) error {
	config := injection.GetConfig(ctx)
	if config == nil {
		return errors.New("the context has no rest.Config: it must come from sharedmain or injection.EnableInjectionOrDie")
	}
	tracer := otel.Tracer(instruments.Scope)
	h, err := host.New(ctx, host.Options{
		Config: config, Namespace: os.Getenv(system.NamespaceEnvKey), Logger: log.Named, Workers: knative.DefaultThreadsPerController,
		MeterProvider: otel.GetMeterProvider(), Tracer: func() trace.Tracer { return tracer }, Elect: g.elect,
	}, definition)
	if err != nil {
		return err
	}
	if h.Scopes[0].Loop == nil || h.Scopes[0].ServesWebhooks() {
		h.Stop()
		return errors.New("it is a webhook, which only Trimtab's sharedmain serves")
	}
	h.Start()
	context.AfterFunc(ctx, h.Stop)
	return nil
}

func (g *guest) elect(l *loop.Loop) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.loop = l
	for _, t := range g.terms {
		t.lead(l)
	}
}

func (t *term) lead(l *loop.Loop) {
	lease, lose := context.WithCancelCause(context.Background())
	drain := l.Lead(lease, t.bucket, func() error { return context.Cause(lease) })
	t.drain = func() {
		// Knative demotes only once the Lease is gone, so reconciles get no time to finish.
		lose(errors.New("its Lease was lost or released"))
		drain()
	}
}

// Promote is called twice for a bucket when there is no election.
func (g *guest) Promote(bucket reconciler.Bucket, _ func(reconciler.Bucket, loop.Key)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.terms[bucket.Name()] == nil {
		t := &term{bucket: bucket}
		g.terms[bucket.Name()] = t
		if g.loop != nil {
			t.lead(g.loop)
		}
	}
	return nil
}

// Demote is also called for a bucket that was never gained.
func (g *guest) Demote(bucket reconciler.Bucket) {
	g.mu.Lock()
	t := g.terms[bucket.Name()]
	delete(g.terms, bucket.Name())
	g.mu.Unlock()
	if t != nil && t.drain != nil {
		t.drain()
	}
}

func (*guest) Reconcile(_ context.Context, key string) error { return knative.NewSkipKey(key) }
