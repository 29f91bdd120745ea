package telemetry

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"
	"knative.dev/pkg/observability/tracing"
)

// openTracing returns nil when tracing is off.
func openTracing(ctx context.Context, config tracing.Config, res *resource.Resource) (*tracing.TracerProvider, error) {
	if config.Protocol == tracing.ProtocolNone {
		return nil, nil
	}
	provider, err := tracing.NewTracerProvider(ctx, config, sdktrace.WithResource(res))
	if err != nil {
		return nil, fmt.Errorf("tracing-protocol %q: %w", config.Protocol, err)
	}
	return provider, nil
}

func closeTracing(ctx context.Context, provider *tracing.TracerProvider) error {
	if provider == nil {
		return nil
	}
	return provider.Shutdown(ctx)
}

// tracerProvider hands out tracers that outlive the provider behind them. A span still open at a switch is dropped.
type tracerProvider struct {
	embedded.TracerProvider
	current atomic.Pointer[tracing.TracerProvider]
}

func (p *tracerProvider) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	return &tracer{provider: p, name: name, opts: opts}
}

type tracer struct {
	embedded.Tracer
	provider *tracerProvider
	name     string
	opts     []trace.TracerOption
	// bound spares each span the lock that the SDK takes to look up a tracer.
	bound atomic.Pointer[boundTracer]
}

type boundTracer struct {
	trace.Tracer
	from *tracing.TracerProvider
}

func (t *tracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	current := t.provider.current.Load()
	if current == nil {
		return noop.Tracer{}.Start(ctx, name, opts...)
	}
	bound := t.bound.Load()
	if bound == nil || bound.from != current {
		bound = &boundTracer{Tracer: current.Tracer(t.name, t.opts...), from: current}
		t.bound.Store(bound)
	}
	return bound.Start(ctx, name, opts...)
}
