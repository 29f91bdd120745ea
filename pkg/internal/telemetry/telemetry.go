// Package telemetry exports a process's metrics and traces, and redirects them while it runs.
//
// One reader aggregates every measurement, once. The Prometheus endpoint and the OTLP exporter both collect from it,
// so OTLP adds nothing to the cost of recording and switching it resets no counter. OpenCensus views appear beside
// the OpenTelemetry instruments. The package sets no process global.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/rand"
)

// flushTimeout bounds the wait for a collector when an exporter is replaced or shut down.
const flushTimeout = 3 * time.Second

// Options configures [New].
type Options struct {
	// Component is the service.name of everything exported, unless OTEL_SERVICE_NAME is set.
	Component string
	// Logger receives export failures. The default discards them.
	Logger *zap.Logger
	// Address is the host:port at which the caller serves Handler, if it does. A metrics-endpoint on the same port
	// opens no second listener.
	Address string
	// Secure refuses a metrics-endpoint on any other port, which would be open to all.
	Secure bool
}

// Telemetry holds the providers of one process. It is safe for concurrent use.
type Telemetry struct {
	logger   *zap.Logger
	address  string
	secure   bool
	resource *resource.Resource
	meters   *sdkmetric.MeterProvider
	reader   sdkmetric.Reader
	tracers  tracerProvider
	scrapes  streak

	gatherersMu sync.Mutex
	gatherers   prometheus.Gatherers

	mu      sync.Mutex
	config  Config
	metrics output
	closed  bool
}

// New returns a Telemetry that serves Prometheus through Handler and sends nothing until [Telemetry.Apply].
func New(opts Options) (*Telemetry, error) {
	t := &Telemetry{logger: opts.Logger, address: opts.Address, secure: opts.Secure, config: Config{}.withDefaults()}
	if t.logger == nil {
		t.logger = zap.NewNop()
	}
	var err error
	t.resource, err = resource.New(context.Background(),
		// Without an instance, a collector would take the counters of several replicas for one series.
		resource.WithAttributes(attribute.String("service.name", opts.Component), attribute.String("service.instance.id", rand.String(12))),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("reading OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}

	registry := prometheus.NewRegistry()
	t.gatherers = prometheus.Gatherers{registry}
	newReader := func(strategy otlptranslator.TranslationStrategyOption, more ...otelprometheus.Option) (sdkmetric.Reader, error) {
		return otelprometheus.New(append(more, otelprometheus.WithRegisterer(registry), otelprometheus.WithTranslationStrategy(strategy),
			otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())...)
	}
	reader, readerErr := newReader(otlptranslator.UnderscoreEscapingWithSuffixes)
	// OpenCensus names take no _total or unit suffix, so they have a reader of their own, which no instrument feeds.
	census, censusErr := newReader(otlptranslator.UnderscoreEscapingWithoutSuffixes, otelprometheus.WithProducer(censusProducer{}))
	if err := errors.Join(readerErr, censusErr,
		registry.Register(collectors.NewGoCollector()),
		registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})),
	); err != nil {
		return nil, fmt.Errorf("setting up the Prometheus registry: %w", err)
	}
	sdkmetric.NewMeterProvider(sdkmetric.WithReader(census)) // A reader collects only once it has a provider.
	t.reader = reader
	t.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithResource(t.resource),
		sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	return t, nil
}

// MeterProvider returns the same provider for the life of the process.
func (t *Telemetry) MeterProvider() metric.MeterProvider { return t.meters }

// TracerProvider returns a provider whose tracers, whenever they were made, follow the current Config.
func (t *Telemetry) TracerProvider() trace.TracerProvider { return &t.tracers }

// Tracing reports whether spans go anywhere, at the cost of one atomic load.
func (t *Telemetry) Tracing() bool { return t.tracers.current.Load() != nil }

// Gather adds another registry to the Prometheus endpoint. Where two have a metric of one name, such as the Go
// runtime's, the earlier registry's is served.
func (t *Telemetry) Gather(gatherer prometheus.Gatherer) {
	t.gatherersMu.Lock()
	defer t.gatherersMu.Unlock()
	t.gatherers = append(t.gatherers, gatherer)
}

// Handler returns the Prometheus endpoint. A faulty metric is logged and left out; the others are still served.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.GathererFunc(t.gather), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func (t *Telemetry) gather() ([]*dto.MetricFamily, error) {
	t.gatherersMu.Lock()
	gatherers := slices.Clone(t.gatherers)
	t.gatherersMu.Unlock()

	var all []*dto.MetricFamily
	var errs error
	served := map[string]bool{}
	for _, gatherer := range gatherers {
		families, err := gatherer.Gather()
		errs = errors.Join(errs, err)
		for _, family := range families {
			if !served[family.GetName()] {
				served[family.GetName()] = true
				all = append(all, family)
			}
		}
	}
	t.scrapes.report(t.logger, "Some metrics cannot be served", errs)
	return all, errs
}

// collect returns what OTLP sends. On an error it still returns whatever could be collected.
func (t *Telemetry) collect(ctx context.Context) (*metricdata.ResourceMetrics, error) {
	data := &metricdata.ResourceMetrics{Resource: t.resource}
	err := t.reader.Collect(ctx, data)
	census, censusErr := censusProducer{}.Produce(ctx)
	data.ScopeMetrics = append(data.ScopeMetrics, census...)
	return data, errors.Join(err, censusErr)
}

// Apply switches to config, leaving alone the signal whose settings are unchanged. On an error nothing has changed.
// It does not wait for a collector to answer: one that cannot be reached is logged, and tried again.
func (t *Telemetry) Apply(ctx context.Context, config Config) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return errors.New("telemetry has been shut down")
	}
	config = config.withDefaults()
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()

	tracers := t.tracers.current.Load()
	newTracing := config.Tracing != t.config.Tracing
	if newTracing {
		var err error
		if tracers, err = openTracing(ctx, config.Tracing, t.resource); err != nil {
			return err
		}
	}
	var retired error
	if config.Metrics != t.config.Metrics {
		metrics, err := t.openMetrics(ctx, config.Metrics)
		if err != nil {
			if newTracing {
				err = errors.Join(err, closeTracing(ctx, tracers))
			}
			return err
		}
		if t.metrics != nil && t.metrics != metrics {
			retired = t.metrics.close(ctx, false)
		}
		t.metrics = metrics
	}
	if newTracing {
		retired = errors.Join(retired, closeTracing(ctx, t.tracers.current.Swap(tracers)))
	}
	t.config = config
	if retired != nil {
		t.logger.Warn("The previous telemetry exporter did not finish", zap.Error(retired))
	}
	return nil
}

// Shutdown sends the last metrics and spans, for three seconds at most, and closes what Apply opened.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	t.closed = true
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()

	// Side by side, so that one dead collector does not use up the other's time.
	traces := make(chan error)
	go func() { traces <- closeTracing(ctx, t.tracers.current.Swap(nil)) }()
	var err error
	if t.metrics != nil {
		err = t.metrics.close(ctx, true)
	}
	return errors.Join(err, <-traces)
}
