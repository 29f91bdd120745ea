package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CallerKey is the context key of a request's [Caller].
type CallerKey struct{}

// Caller is who a request is made for.
type Caller interface {
	// Controller labels the request's metrics.
	Controller() string
}

// Writer is a [Caller] whose writes are fenced and recorded.
type Writer interface {
	Caller
	// MayWrite refuses a write before it is sent.
	MayWrite() error
	Wrote(Write)
}

// Watcher is a [Caller] that is an informer. Its watch requests tell what it caches and whether it is healthy, which
// client-go offers no other way to learn.
type Watcher interface {
	Caller
	// Asking is told of each watch before it is sent.
	Asking(t Target, query url.Values)
	// Answered is told that a watch has begun, or why not.
	Answered(t Target, err error)
	// Pause waits until a refused watch should be tried again.
	Pause(ctx context.Context, attempt int) error
}

// Shared labels the requests that belong to no one controller, such as those of informers and Leases.
const Shared = "shared"

const (
	// maxStatusBytes bounds how much of a refusal is read.
	maxStatusBytes = 64 << 10
	// maxAttempts hands a watch back to its informer now and then, in case the kind has returned at another path.
	maxAttempts = 16
)

type transport struct {
	next    http.RoundTripper
	cluster *Cluster
	prefix  string
	count   Counter
}

// WrappedRoundTripper lets client-go reach the connection pool to close it.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	target := parseTarget(strings.TrimPrefix(req.URL.Path, t.prefix))
	verb := verbOf(req, target)
	switch caller := req.Context().Value(CallerKey{}).(type) {
	case Writer:
		if req.Method != http.MethodGet && req.Method != http.MethodHead {
			return t.write(req, caller, verb, target)
		}
		return t.send(req, caller.Controller(), verb)
	case Watcher:
		if verb == "watch" {
			return t.watch(req, caller, target)
		}
		return t.send(consistent(req), caller.Controller(), verb)
	case Caller:
		return t.send(req, caller.Controller(), verb)
	default:
		return t.send(req, Shared, verb)
	}
}

// consistent makes an informer's first list ask for the present state. At version 0, an API server that is behind may
// answer with one from before what the process did in its last life.
func consistent(req *http.Request) *http.Request {
	query := req.URL.Query()
	if query.Get("resourceVersion") != "0" {
		return req
	}
	query.Del("resourceVersion")
	query.Del("resourceVersionMatch")
	req = req.Clone(req.Context())
	req.URL.RawQuery = query.Encode()
	return req
}

func (t *transport) send(req *http.Request, controller, verb string) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		t.count(controller, verb, 0)
		return nil, err
	}
	t.count(controller, verb, resp.StatusCode)
	return resp, nil
}

func (t *transport) write(req *http.Request, w Writer, verb string, target Target) (*http.Response, error) {
	if err := w.MayWrite(); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	if !stores(target) || req.URL.Query().Has("dryRun") {
		return t.send(req, w.Controller(), verb)
	}
	write := Write{Cluster: t.cluster, Target: target, Effect: Unknown}
	resp, err := t.send(req, w.Controller(), verb)
	switch {
	case err != nil || resp.StatusCode >= http.StatusInternalServerError:
		w.Wrote(write)
		return resp, err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return resp, nil
	}
	body, err := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	if err != nil {
		w.Wrote(write)
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	if verb == "delete" && deleteIsDryRun(req) {
		return resp, nil
	}
	if write.read(verb, resp.Header.Get("Content-Type"), body) {
		w.Wrote(write)
	}
	return resp, nil
}

// watch retries a watch that is refused for a missing permission or CRD. Left to itself, an informer would back off
// for up to a minute, and log each failure.
func (t *transport) watch(req *http.Request, w Watcher, target Target) (*http.Response, error) {
	w.Asking(target, req.URL.Query())
	for attempt := 0; ; attempt++ {
		resp, err := t.send(req, w.Controller(), "watch")
		switch {
		case err != nil:
			if req.Context().Err() == nil {
				w.Answered(target, err)
			}
			return nil, err
		case resp.StatusCode == http.StatusNotFound && attempt == maxAttempts:
			return resp, nil
		case resp.StatusCode == http.StatusNotFound:
			t.cluster.Forget(target.Resource)
			err = notServed{target.Resource.Resource, target.Resource.GroupVersion()}
		case resp.StatusCode == http.StatusForbidden:
			err = forbidden(resp, target)
		default:
			if resp.StatusCode == http.StatusOK {
				w.Answered(target, nil)
			}
			return resp, nil
		}
		_ = resp.Body.Close()
		w.Answered(target, err)
		if err := w.Pause(req.Context(), attempt); err != nil {
			return nil, err
		}
	}
}

// forbidden gives the server's reason only if it is a Kubernetes Status: other bodies may come from anything.
func forbidden(resp *http.Response, target Target) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxStatusBytes))
	var status metav1.Status
	if raw, kind, ok := unwrapProtobuf(body); ok && kind == "Status" {
		_ = status.Unmarshal(raw)
	} else {
		_ = json.Unmarshal(body, &status)
	}
	if status.Reason == metav1.StatusReasonForbidden {
		return &apierrors.StatusError{ErrStatus: status}
	}
	return apierrors.NewForbidden(target.Resource.GroupResource(), "", errors.New("cannot watch"))
}
