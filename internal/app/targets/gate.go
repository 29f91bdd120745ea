package targets

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// These bound the memory that one reply of a tenant's server can take. A Status may quote a whole object.
const (
	maxReply  = 128 << 20
	maxStatus = 4 << 20
)

var errRedirect = errors.New("it answered with a redirect, which is never followed")

// send makes a request that reaches no other host, and whose error quotes nothing that the server sent.
func (l *link) send(req *http.Request) (*http.Response, error) {
	resp, err := l.transport.RoundTrip(req)
	if err != nil {
		return nil, broken{err}
	}
	if resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode < http.StatusBadRequest {
		_ = resp.Body.Close()
		return nil, errRedirect
	}
	return resp, nil
}

type broken struct{ cause error }

func (b broken) Error() string { return describe(b.cause) }
func (b broken) Unwrap() error { return b.cause }

// describe gives the same words for the same fault. net/http's own name the local port, and quote a malformed reply.
func describe(err error) string {
	var errno syscall.Errno
	var timeout net.Error
	switch {
	case errors.Is(err, errRedirect):
		return errRedirect.Error()
	case errors.As(err, new(*net.DNSError)):
		return "the host's name cannot be resolved"
	case errors.As(err, &x509.HostnameError{}):
		return "its certificate is for another name: see tls-server-name in the kubeconfig"
	case errors.As(err, &x509.CertificateInvalidError{}):
		return "its certificate has expired or is not valid"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "its certificate is not signed by the kubeconfig's certificate-authority-data"
	case errors.As(err, &tls.RecordHeaderError{}):
		return "it does not speak TLS"
	case errors.As(err, &errno):
		return errno.Error()
	case errors.Is(err, context.Canceled):
		return "the request was given up"
	case errors.As(err, &timeout) && timeout.Timeout():
		return "no answer in time"
	default:
		return "the connection broke, or the reply was not HTTP"
	}
}

// gate carries the requests of one session. It ends them with the session, and has the link probe when one fails or is
// slow.
type gate struct {
	link    *link
	session context.Context
}

// CloseIdleConnections does nothing: the connections are the link's, and outlive the session.
func (*gate) CloseIdleConnections() {}

func (g *gate) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	detach := context.AfterFunc(g.session, cancel)
	answered := g.link.expect()
	finish := func() {
		answered()
		detach()
		cancel()
	}
	resp, err := g.link.send(req.WithContext(ctx))
	if ctx.Err() == nil && (err != nil || resp.StatusCode == http.StatusUnauthorized) {
		g.link.nudge()
	}
	if err != nil {
		finish()
		return nil, err
	}
	body := resp.Body
	if req.URL.Query().Get("watch") == "true" {
		answered()
	} else {
		body = http.MaxBytesReader(nil, body, maxReply)
	}
	if resp.Body = (&reply{body, finish}); resp.StatusCode >= http.StatusBadRequest {
		keepOnlyStatus(resp)
	}
	return resp, nil
}

// keepOnlyStatus empties a refusal that is no Kubernetes Status, which client-go would quote in errors and logs.
func keepOnlyStatus(resp *http.Response) {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxStatus))
	_ = resp.Body.Close()
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, &schema.GroupVersionKind{Version: "v1"}, nil)
	if _, ok := decoded.(*metav1.Status); !ok {
		body = nil
	}
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}

// expect counts a request as overdue from overdueAfter until answered is called.
func (l *link) expect() (answered func()) {
	timer := time.AfterFunc(overdueAfter, func() {
		l.overdue.Add(1)
		l.nudge()
	})
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			l.overdue.Add(-1)
		}
	})
}

type reply struct {
	io.ReadCloser
	finish func()
}

func (r *reply) Close() error {
	defer r.finish()
	return r.ReadCloser.Close()
}
