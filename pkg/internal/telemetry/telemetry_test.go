package telemetry

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opencensus.io/stats"
	"go.opencensus.io/stats/view"
	"go.opencensus.io/tag"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

// start returns a Telemetry and its trimtab.reconcile counter.
func start(t *testing.T, opts Options) (*Telemetry, metric.Int64Counter) {
	t.Helper()
	for _, signal := range []string{"", "METRICS_", "TRACES_"} {
		t.Setenv("OTEL_EXPORTER_OTLP_"+signal+"ENDPOINT", "")
	}
	opts.Component = "shop"
	tel, err := New(opts)
	must(t, err)
	t.Cleanup(func() { _ = tel.Shutdown(context.Background()) })
	counter, err := tel.MeterProvider().Meter("test").Int64Counter("trimtab.reconcile")
	must(t, err)
	return tel, counter
}

func configure(t *testing.T, tel *Telemetry, data map[string]string) error {
	t.Helper()
	config, err := Parse(data)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // What Apply starts must outlive its context.
	return tel.Apply(ctx, config)
}

func sendTo(protocol, url, interval string) map[string]string {
	return map[string]string{
		"metrics-protocol": protocol, "metrics-endpoint": url, "metrics-export-interval": interval,
		"tracing-protocol": protocol, "tracing-endpoint": url, "tracing-sampling-rate": "1",
	}
}

func scrape(t *testing.T, tel *Telemetry) string {
	reply := httptest.NewRecorder()
	tel.Handler().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func wantLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if got := strings.Count(page, "\n"+line+"\n"); got != 1 {
			t.Fatalf("want %q once, got it %d times in:\n%s", line, got, page)
		}
	}
}

func TestPrometheusEndpoint(t *testing.T) {
	tel, counter := start(t, Options{})
	counter.Add(t.Context(), 2)
	duration, err := tel.MeterProvider().Meter("test").Float64Histogram("trimtab.reconcile.duration", metric.WithUnit("s"))
	must(t, err)
	duration.Record(t.Context(), 0.5)
	other := prometheus.NewRegistry()
	other.MustRegister(collectors.NewGoCollector(), prometheus.NewGauge(prometheus.GaugeOpts{Name: "guest"}))
	tel.Gather(other)

	wantLines(t, scrape(t, tel), "trimtab_reconcile_total 2", "trimtab_reconcile_duration_seconds_sum 0.5", "guest 0",
		"# TYPE go_goroutines gauge", "# TYPE process_cpu_seconds_total counter")
}

func TestOTLPSwitchesWithoutAReset(t *testing.T) {
	first, second := grpcCollector(t), httpCollector(t)
	tel, counter := start(t, Options{})
	tracer := tel.TracerProvider().Tracer("test")
	work := func(name string, wantTracing bool) {
		t.Helper()
		counter.Add(t.Context(), 1)
		_, span := tracer.Start(t.Context(), name)
		if span.IsRecording() != wantTracing || tel.Tracing() != wantTracing {
			t.Errorf("%s: recording %t, Tracing %t, want %t", name, span.IsRecording(), tel.Tracing(), wantTracing)
		}
		span.End()
	}

	work("before", false)
	must(t, configure(t, tel, sendTo("grpc", first.url, "100ms")))
	work("one", true)
	first.await(t, "trimtab.reconcile 2", "service.name shop")

	must(t, configure(t, tel, sendTo("http/protobuf", second.url, "100ms")))
	work("two", true)
	second.await(t, "trimtab.reconcile 3")

	must(t, configure(t, tel, nil))
	work("off", false)
	first.await(t, "span one")
	second.await(t, "span two")

	// Only the final flush can send these.
	must(t, configure(t, tel, sendTo("grpc", first.url, "1h")))
	work("last", true)
	must(t, tel.Shutdown(t.Context()))
	first.await(t, "trimtab.reconcile 5", "span last")
	if first.has("trimtab.reconcile 3") || first.has("span two") || second.has("trimtab.reconcile 4") {
		t.Error("a collector was sent data after it had been replaced")
	}
	wantLines(t, scrape(t, tel), "trimtab_reconcile_total 5")
}

func TestPrometheusListener(t *testing.T) {
	taken, free := listenOnLoopback(t).Addr().String(), listenOnLoopback(t)
	own := listenOnLoopback(t).Addr().String()
	must(t, free.Close())
	tel, counter := start(t, Options{Address: own})
	counter.Add(t.Context(), 1)
	at := func(address, interval string) map[string]string {
		return map[string]string{"metrics-protocol": "prometheus", "metrics-endpoint": address, "metrics-export-interval": interval}
	}
	must(t, configure(t, tel, at(free.Addr().String(), "")))
	must(t, configure(t, tel, at(free.Addr().String(), "5s")))

	bad := at(taken, "")
	bad["tracing-protocol"] = "stdout"
	if err := configure(t, tel, bad); err == nil || !strings.Contains(err.Error(), taken) || tel.Tracing() {
		t.Errorf("with a taken port: got %v and tracing %t, want an error that names it and no change", err, tel.Tracing())
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+free.Addr().String()+"/metrics", nil)
	must(t, err)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = reply.Body.Close() }()
	page, err := io.ReadAll(reply.Body)
	must(t, err)
	wantLines(t, string(page), "trimtab_reconcile_total 1")

	previous := tel.metrics.(*listener)
	must(t, configure(t, tel, at(own, "")))
	select {
	case <-previous.stopped:
	default:
		t.Error("the previous endpoint still serves")
	}
}

func TestFailingCollectorIsLoggedOnceAndCannotHoldUpShutdown(t *testing.T) {
	var requests atomic.Int64
	hang := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) > 3 {
			<-hang
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	defer close(hang)
	core, logs := observer.New(zap.InfoLevel)
	tel, _ := start(t, Options{Logger: zap.New(core)})
	must(t, configure(t, tel, sendTo("http/protobuf", server.URL, "100ms")))
	eventually(t, "four exports", func() bool { return requests.Load() > 3 })
	if err := tel.Shutdown(t.Context()); err == nil {
		t.Error("Shutdown reports no error for metrics that were not sent")
	}
	if logs.Len() != 1 {
		t.Errorf("want one warning, got %v", logs.All())
	}
}

func TestParse(t *testing.T) {
	config, err := Parse(map[string]string{
		"metrics-protocol": " http/protobuf\r\n", "metrics-endpoint": "127.0.0.1:4318", "metrics-export-interval": "",
		"tracing-protocol": "grpc", "tracing-endpoint": "http://collector:4317", "_example": "x",
	})
	must(t, err)
	if got, want := config.Metrics.Endpoint+" "+config.Tracing.Endpoint, "https://127.0.0.1:4318/v1/metrics http://collector:4317"; got != want {
		t.Errorf("endpoints are %q, want %q", got, want)
	}
	for want, data := range map[string]map[string]string{
		`metrics-protocol="statsd"`:      {"metrics-protocol": "statsd"},
		`metrics-export-interval="soon"`: {"metrics-export-interval": "soon"},
		`metrics-export-interval="1ns"`:  {"metrics-export-interval": "1ns"},
		`metrics-endpoint="9090"`:        {"metrics-protocol": "prometheus", "metrics-endpoint": "9090"},
		`metrics-endpoint="ftp://x"`:     {"metrics-protocol": "grpc", "metrics-endpoint": "ftp://x"},
		`tracing-protocol="grpc"`:        {"tracing-protocol": "grpc"},
		`tracing-sampling-rate="NaN"`:    {"tracing-sampling-rate": "NaN"},
	} {
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestOpenCensusViews(t *testing.T) {
	c := grpcCollector(t)
	tel, _ := start(t, Options{})
	took, method := stats.Float64("took", "", stats.UnitMilliseconds), tag.MustNewKey("http.method")
	views := []*view.View{
		{Name: "example.com/calls", Measure: took, Aggregation: view.Count(), TagKeys: []tag.Key{method}},
		{Name: "time_total", Measure: took, Aggregation: view.Sum()},
		{Name: "2nd/-last", Measure: took, Aggregation: view.LastValue()},
		{Name: "latency", Measure: took, Aggregation: view.Distribution(1, 10)},
	}
	must(t, view.Register(views...))
	defer view.Unregister(views...)
	for _, value := range []float64{20, 2.5} {
		must(t, stats.RecordWithTags(t.Context(), []tag.Mutator{tag.Insert(method, "GET")}, took.M(value)))
	}

	must(t, configure(t, tel, sendTo("grpc", c.url, "100ms")))
	c.await(t, "example_com_calls 2", "time_total 22.5", "key_2nd__last 2.5", "latency [0 1 1]")
	wantLines(t, scrape(t, tel), "# TYPE example_com_calls counter", `example_com_calls{http_method="GET"} 2`, "time_total 22.5",
		"key_2nd__last 2.5", `latency_bucket{le="10"} 1`, `latency_bucket{le="+Inf"} 2`, "latency_sum 22.5")
}

func TestLegacySeries(t *testing.T) {
	tel, _ := start(t, Options{})
	legacy, err := NewLegacy("shop-controller")
	must(t, err)
	defer legacy.Close()
	legacy.Reconciled("web", "blog", true, 50*time.Millisecond)
	legacy.Reconciled("web", "", false, time.Second)
	legacy.QueueDepth("web", 7)

	eventually(t, "the last record", func() bool { return strings.Contains(scrape(t, tel), "work_queue_depth") })
	const tags = `{namespace_name="blog",reconciler="web",success="true"`
	lines := []string{
		"shop_controller_reconcile_count" + tags + "} 1",
		`shop_controller_reconcile_count{namespace_name="",reconciler="web",success="false"} 1`,
		"shop_controller_reconcile_latency_sum" + tags + "} 50",
		`shop_controller_work_queue_depth{reconciler="web"} 7`,
	}
	for _, bucket := range []string{`10"} 0`, `100"} 1`, `1000"} 1`, `10000"} 1`, `30000"} 1`, `60000"} 1`} {
		lines = append(lines, "shop_controller_reconcile_latency_bucket"+tags+`,le="`+bucket)
	}
	wantLines(t, scrape(t, tel), lines...)

	legacy.Close()
	for range 2000 { // more than OpenCensus buffers
		legacy.QueueDepth("web", 1)
	}
	if strings.Contains(scrape(t, tel), "shop_controller") {
		t.Error("the series outlive Close")
	}
}
