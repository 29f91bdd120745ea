//go:build linux

package soak

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A mishap is what a request meets in place of its reply.
type mishap struct {
	name string
	// perMille is how many requests meet it.
	perMille int
	// committed lets the server make the write first.
	committed bool
	happen    func(*weather, http.ResponseWriter, *http.Request)
}

var mishaps = []mishap{
	{"429", 40, false, refuse(http.StatusTooManyRequests, 1)},
	{"500", 30, false, refuse(http.StatusInternalServerError, 0)},
	{"503", 30, false, refuse(http.StatusServiceUnavailable, 0)},
	{"stream reset", 30, false, reset},
	{"connection reset", 1, false, disconnect},
	{"hang", 5, false, hang},
	{"504 after commit", 50, true, refuse(http.StatusGatewayTimeout, 0)},
	{"reset after commit", 100, true, reset},
	{"hang after commit", 10, true, hang},
}

func refuse(code, retryAfter int) func(*weather, http.ResponseWriter, *http.Request) {
	return func(_ *weather, w http.ResponseWriter, r *http.Request) {
		status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "injected", retryAfter, false).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		if retryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(retryAfter))
		}
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	}
}

func reset(*weather, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// disconnect takes every request and watch of the process with it.
func disconnect(_ *weather, _ http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connectionKey{}).(*net.TCPConn)
	_, _ = conn.SetLinger(0), conn.Close()
}

func hang(w *weather, _ http.ResponseWriter, r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-w.over:
	}
	panic(http.ErrAbortHandler)
}

// weather deals out mishaps.
type weather struct {
	over chan struct{}

	mu     sync.Mutex
	random *rand.Rand
	met    map[string]int
}

func (w *weather) serve(reply http.ResponseWriter, r *http.Request, server http.Handler) {
	m, ok := w.pick(isWrite(r))
	if !ok {
		server.ServeHTTP(reply, r)
		return
	}
	stored := true
	if m.committed {
		outcome := httptest.NewRecorder()
		server.ServeHTTP(outcome, r)
		stored = outcome.Code < http.StatusMultipleChoices
	}
	if stored {
		w.mu.Lock()
		w.met[m.name]++
		w.mu.Unlock()
	}
	m.happen(w, reply, r)
}

// pick favours a mishap that has yet to happen, so that a short storm has them all.
func (w *weather) pick(write bool) (mishap, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range slices.Backward(mishaps) {
		if (write || !m.committed) && (w.random.IntN(1000) < m.perMille || w.met[m.name] == 0 && w.random.IntN(4) == 0) {
			return m, true
		}
	}
	return mishap{}, false
}

func (w *weather) tally() (text string, complete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var counts []string
	for _, m := range mishaps {
		counts = append(counts, fmt.Sprintf("%d × %s", w.met[m.name], m.name))
	}
	return strings.Join(counts, ", "), len(w.met) == len(mishaps)
}

// storm makes requests of every kind fail, those for Leases and watches included.
func (r *rig) storm(random *rand.Rand) (string, error) {
	w := &weather{over: make(chan struct{}), random: random, met: map[string]int{}}
	r.network.weather.Store(w)
	defer close(w.over)
	defer r.network.weather.Store(nil)
	end := time.Now().Add(lasting(2*time.Second, 20*time.Second))
	err := r.await("every mishap", func() error {
		text, complete := w.tally()
		return unless(complete && time.Now().After(end), "so far %s", text)
	})
	text, _ := w.tally()
	return "the proxies dealt " + text, err
}
