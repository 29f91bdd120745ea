package telemetry

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector is an OTLP receiver on loopback. It notes each span as "span NAME" and each point as "NAME VALUE".
type collector struct {
	url  string
	mu   sync.Mutex
	seen []string
}

func (c *collector) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = append(c.seen, fmt.Sprintf(format, args...))
}

func (c *collector) has(line string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.seen, line)
}

type metricsService struct {
	metricspb.UnimplementedMetricsServiceServer
	to *collector
}

func (s metricsService) Export(_ context.Context, request *metricspb.ExportMetricsServiceRequest) (*metricspb.ExportMetricsServiceResponse, error) {
	for _, resource := range request.GetResourceMetrics() {
		for _, attribute := range resource.GetResource().GetAttributes() {
			s.to.note("%s %s", attribute.GetKey(), attribute.GetValue().GetStringValue())
		}
		for _, scope := range resource.GetScopeMetrics() {
			for _, m := range scope.GetMetrics() {
				for _, point := range slices.Concat(m.GetSum().GetDataPoints(), m.GetGauge().GetDataPoints()) {
					s.to.note("%s %v", m.GetName(), float64(point.GetAsInt())+point.GetAsDouble())
				}
				for _, point := range m.GetHistogram().GetDataPoints() {
					s.to.note("%s %v", m.GetName(), point.GetBucketCounts())
				}
			}
		}
	}
	return &metricspb.ExportMetricsServiceResponse{}, nil
}

type traceService struct {
	tracepb.UnimplementedTraceServiceServer
	to *collector
}

func (s traceService) Export(_ context.Context, request *tracepb.ExportTraceServiceRequest) (*tracepb.ExportTraceServiceResponse, error) {
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				s.to.note("span %s", span.GetName())
			}
		}
	}
	return &tracepb.ExportTraceServiceResponse{}, nil
}

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func grpcCollector(t *testing.T) *collector {
	socket := listenOnLoopback(t)
	c := &collector{url: "http://" + socket.Addr().String()}
	server := grpc.NewServer()
	metricspb.RegisterMetricsServiceServer(server, metricsService{to: c})
	tracepb.RegisterTraceServiceServer(server, traceService{to: c})
	go func() { _ = server.Serve(socket) }()
	t.Cleanup(server.Stop)
	return c
}

func httpCollector(t *testing.T) *collector {
	c := &collector{}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/metrics", protobufHandler(metricsService{to: c}.Export))
	mux.Handle("POST /v1/traces", protobufHandler(traceService{to: c}.Export))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func protobufHandler[Request, Reply any](export func(context.Context, *Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := new(Request)
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, any(request).(proto.Message))
		}
		if err == nil {
			_, err = export(r.Context(), request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}

func (c *collector) await(t *testing.T, lines ...string) {
	t.Helper()
	for _, line := range lines {
		eventually(t, line, func() bool { return c.has(line) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
