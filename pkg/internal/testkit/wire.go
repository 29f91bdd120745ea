package testkit

import (
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"sync"
)

// Request is one that crossed a [Wire]. Code is 0 if no reply came.
type Request struct {
	Method, Path string
	Watch        bool
	Code         int
}

// Wire records a controller's requests, and can delay its watches or tamper with its requests.
type Wire struct {
	mu        sync.Mutex
	requests  []Request
	lagging   map[string]chan struct{}
	watches   map[string]int
	intercept func(*http.Request, http.RoundTripper) (*http.Response, error)
}

type unrecordedKey struct{}

func unrecorded(ctx context.Context) context.Context {
	return context.WithValue(ctx, unrecordedKey{}, true)
}

// Wrap is for rest.Config's Wrap.
func (w *Wire) Wrap(next http.RoundTripper) http.RoundTripper { return tap{w, next} }

// Intercept makes f handle every later request, or with nil ends that.
func (w *Wire) Intercept(f func(req *http.Request, next http.RoundTripper) (*http.Response, error)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = f
}

// Lag holds back what the watches of a resource, such as "pods", deliver.
func (w *Wire) Lag(resource string) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lagging == nil {
		w.lagging = map[string]chan struct{}{}
	}
	gate := make(chan struct{})
	w.lagging[resource] = gate
	return sync.OnceFunc(func() { close(gate) })
}

// Watches is how many watches of a resource are open.
func (w *Wire) Watches(resource string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.watches[resource]
}

// Requests returns all so far, oldest first.
func (w *Wire) Requests() []Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// Writes returns the requests so far that are not reads.
func (w *Wire) Writes() []Request {
	return slices.DeleteFunc(w.Requests(), func(r Request) bool { return r.Method == http.MethodGet })
}

func (w *Wire) countWatch(resource string, change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches == nil {
		w.watches = map[string]int{}
	}
	w.watches[resource] += change
}

type tap struct {
	wire *Wire
	next http.RoundTripper
}

func (t tap) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t tap) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	w := t.wire
	if req.Context().Value(unrecordedKey{}) != nil {
		return t.next.RoundTrip(req)
	}
	w.mu.Lock()
	intercept := w.intercept
	w.mu.Unlock()
	if intercept != nil {
		resp, err = intercept(req, t.next)
	} else {
		resp, err = t.next.RoundTrip(req)
	}

	seen := Request{Method: req.Method, Path: req.URL.Path, Watch: req.URL.Query().Get("watch") == "true"}
	if err == nil {
		seen.Code = resp.StatusCode
	}
	if seen.Watch && seen.Code == http.StatusOK {
		resource := path.Base(seen.Path)
		w.countWatch(resource, 1)
		resp.Body = &stream{resp.Body, w, resource, req.Context().Done(), sync.OnceFunc(func() { w.countWatch(resource, -1) })}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, seen)
	return resp, err
}

// stream is the body of a watch.
type stream struct {
	io.ReadCloser
	wire     *Wire
	resource string
	done     <-chan struct{}
	closed   func()
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	s.wire.mu.Lock()
	gate := s.wire.lagging[s.resource]
	s.wire.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-s.done:
		}
	}
	return n, err
}

func (s *stream) Close() error {
	s.closed()
	return s.ReadCloser.Close()
}
