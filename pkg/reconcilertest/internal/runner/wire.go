package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

var (
	errStopped = errors.New("the process has stopped")
	leaseKind  = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
)

// wire connects a run's clients to its clusters.
type wire struct {
	*env
	injector *injector
	// current is nil between reconciles.
	current atomic.Pointer[reconciling]
	// started and ended count requests, watches aside, so that a run on a real cluster can tell when all is quiet.
	started, ended atomic.Int64
	unseen         unseen
}

// reconciling is the reconcile in progress.
type reconciling struct {
	*trace.Reconcile
	process *process
	// goroutine is the header of its stack.
	goroutine string
}

// begin numbers a request, and says which reconcile it belongs to.
func (w *wire) begin(q *trace.Request) {
	w.trace.Number(q)
	if current := w.current.Load(); current != nil {
		// Only an expectation looks at the order of writes, and only in the clean run.
		q.Reconcile, q.Parallel = current.Reconcile, q.Write && w.schedule.Clean() && goroutineHeader() != current.goroutine
	}
}

// config returns a configuration whose requests are recorded. With no process it is one of the harness's own.
func (w *wire) config(c *cluster.Cluster, client string, p *process) *rest.Config {
	user := ""
	if c.Name == "" {
		user = w.plan.users[client]
	}
	config := c.Config(client, user)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &tap{w, c, p, user, next} })
	return config
}

// readKubeconfig keeps the checks of the real reader, and never lets a row reach a server that is not its own.
func (w *wire) readKubeconfig(p *process, data []byte) (*rest.Config, error) {
	given, err := kubeconfig.Read(context.Background(), data)
	if err != nil {
		return nil, err
	}
	name, ok := strings.CutSuffix(strings.TrimPrefix(given.Host, "https://"), cluster.RemoteSuffix)
	if !ok || name == "" {
		return &rest.Config{Host: given.Host, Transport: nowhere{errors.New("connection refused: the row has no such cluster")}}, nil
	}
	w.clusters.Reach(name)
	config := w.config(w.clusters.Get(name), p.client, p)
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	// The controller sees the address that the row gave it, whichever of the row's servers stands behind that. As in
	// memory, the connection is the harness's own, since no dialer could resolve the name.
	transport, err := rest.TransportFor(config)
	return &rest.Config{Host: given.Host, Transport: redirect{server.Host, transport}, QPS: -1, WarningHandler: rest.NoWarnings{}}, err
}

// redirect sends every request to one host.
type redirect struct {
	host string
	next http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connection pool to close it.
func (r redirect) WrappedRoundTripper() http.RoundTripper { return r.next }

func (r redirect) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Host, req.Host = r.host, r.host
	return r.next.RoundTrip(req)
}

// nowhere fails every request.
type nowhere struct{ err error }

// CloseIdleConnections keeps client-go from logging that it cannot.
func (nowhere) CloseIdleConnections() {}

func (n nowhere) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, n.err
}

// refuse answers as a server would for an API error, and as a broken connection for any other.
func refuse(req *http.Request, cause error) (*http.Response, error) {
	_, _ = nowhere{}.RoundTrip(req) // It only closes the request.
	var known apierrors.APIStatus
	if !errors.As(cause, &known) {
		return nil, cause
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: cmp.Or(int(status.Code), http.StatusInternalServerError), Request: req,
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}
