package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestProbeAddress(t *testing.T) {
	for args, want := range map[string]string{
		"p --probe-address=0": "", "p --probe-address=0 -probe-address 8081 -v": "127.0.0.1:8081", "p --probe-address=:80": "127.0.0.1:80",
	} {
		if _, got, err := withProbeAddress(t.Context(), strings.Fields(args)); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", args, got, err, want)
		}
	}
	program, address, err := withProbeAddress(t.Context(), []string{"p"})
	if err != nil || !slices.Equal(program, []string{"p", "--probe-address=" + address}) {
		t.Errorf("got %v, %q, %v; want the program to be given the address", program, address, err)
	}
}

func TestExamplesWaitForReadiness(t *testing.T) {
	var probes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if probes.Add(1) < 3 {
			http.Error(w, "webhook server: not registered", http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	must(t, awaitReady(t.Context(), server.Listener.Addr().String(), ""))
	if got := probes.Load(); got != 3 {
		t.Errorf("it went on after %d probes, want 3", got)
	}
}
