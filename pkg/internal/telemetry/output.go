package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"knative.dev/pkg/observability/metrics"
)

const exportTimeout = 10 * time.Second

// output is where metrics go besides Handler.
type output interface {
	// close stops the output, after sending the current values if flush is set.
	close(ctx context.Context, flush bool) error
}

// openMetrics returns the output that config asks for, which may be none or the current one.
func (t *Telemetry) openMetrics(ctx context.Context, config metrics.Config) (output, error) {
	// As in Knative, the standard variables override the ConfigMap's endpoint.
	configured := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" && os.Getenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT") == ""
	var exporter sdkmetric.Exporter
	var err error
	// Values are cumulative, so the next export makes up for a failed one and retrying would only hide the failure.
	switch config.Protocol {
	case metrics.ProtocolGRPC:
		opts := []otlpmetricgrpc.Option{otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{})}
		if configured {
			opts = append(opts, otlpmetricgrpc.WithEndpointURL(config.Endpoint))
		}
		exporter, err = otlpmetricgrpc.New(ctx, opts...)
	case metrics.ProtocolHTTPProtobuf:
		opts := []otlpmetrichttp.Option{otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{})}
		if configured {
			opts = append(opts, otlpmetrichttp.WithEndpointURL(config.Endpoint))
		}
		exporter, err = otlpmetrichttp.New(ctx, opts...)
	case metrics.ProtocolPrometheus:
		return t.listen(ctx, config.Endpoint)
	default:
		return nil, config.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("metrics-endpoint %q: %w", config.Endpoint, err)
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	p := &pusher{exporter: exporter, collect: t.collect, stop: stop, stopped: make(chan struct{})}
	go p.run(running, config.ExportInterval, t.logger)
	return p, nil
}

// pusher sends metrics over OTLP. It stands in for the SDK's periodic reader, which cannot join a running provider
// and would aggregate every measurement a second time.
type pusher struct {
	exporter sdkmetric.Exporter
	collect  func(context.Context) (*metricdata.ResourceMetrics, error)
	stop     context.CancelFunc
	stopped  chan struct{}
}

func (p *pusher) run(ctx context.Context, interval time.Duration, logger *zap.Logger) {
	defer close(p.stopped)
	var failures streak
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := p.push(ctx); ctx.Err() == nil {
			failures.report(logger, "Metrics cannot be exported", err)
		}
	}
}

func (p *pusher) push(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, exportTimeout)
	defer cancel()
	data, err := p.collect(ctx)
	return errors.Join(err, p.exporter.Export(ctx, data))
}

func (p *pusher) close(ctx context.Context, flush bool) error {
	p.stop()
	<-p.stopped
	var err error
	if flush {
		err = p.push(ctx)
	}
	return errors.Join(err, p.exporter.Shutdown(ctx))
}

// listener serves Handler at the metrics-endpoint.
type listener struct {
	address string
	server  *http.Server
	stopped chan struct{}
}

func (t *Telemetry) listen(ctx context.Context, address string) (output, error) {
	if current, ok := t.metrics.(*listener); ok && current.address == address {
		return current, nil
	}
	if address == "" || portOf(address) == portOf(t.address) {
		return nil, nil
	}
	if t.secure {
		return nil, fmt.Errorf("metrics-endpoint %q would bypass --metrics-secure: use --metrics-address instead", address)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("metrics-endpoint %q: %w", address, err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", t.Handler())
	l := &listener{address: address, server: &http.Server{Handler: mux, ReadHeaderTimeout: exportTimeout}, stopped: make(chan struct{})}
	go func() {
		defer close(l.stopped)
		if err := l.server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			t.logger.Error("The metrics-endpoint stopped serving", zap.Error(err))
		}
	}()
	return l, nil
}

func (l *listener) close(context.Context, bool) error {
	err := l.server.Close()
	<-l.stopped
	return err
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// streak logs the first of a run of failures.
type streak struct{ failing atomic.Bool }

func (s *streak) report(logger *zap.Logger, message string, err error) {
	if wasFailing := s.failing.Swap(err != nil); err != nil && !wasFailing {
		logger.Warn(message, zap.Error(err))
	}
}
