package targets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
)

// The dialer here stops before every connection, so nothing is sent.
func TestLocalAddressesMustBeListed(t *testing.T) {
	t.Setenv("NO_PROXY", "*")
	for _, tc := range []struct {
		server, pattern string
		allowed         bool
	}{
		{"127.0.0.1:6443", "*", false},
		{"127.8.9.1", "*:443", false},
		{"[::1]:6443", "*", false},
		{"[::ffff:127.0.0.1]:6443", "*", false},
		{"0.0.0.0:6443", "*", false},
		{"169.254.0.1", "*", false},
		{"[fe80::1%25lo]", "*", false},
		{"[fd00:ec2::254]", "*", false},
		{"localhost:6443", "*", false},
		{"localhost:6443", "*host", false},
		{"localhost:6443", "local*", false},
		{"LocalHost:6443", "localhost", true},
		{"localhost:6443", "localhost:6443", true},
		{"127.0.0.1:6443", "127.0.0.1", true},
		{"127.0.0.2:6443", "127.*", true},
		{"192.0.2.1:6443", "*", true},
	} {
		var dialed atomic.Bool
		dialer := net.Dialer{ControlContext: func(context.Context, string, string, syscall.RawConn) error {
			dialed.Store(true)
			return errors.New("stopped before connecting")
		}}
		l, err := newLink(t.Context(), "east", fmt.Appendf(nil, `{apiVersion: v1, kind: Config, contexts: [{name: a, context: {cluster: a, user: a}}],
  users: [{name: a, user: {token: a}}], clusters: [{name: a, cluster: {server: "https://%s"}}]}`, tc.server), hosts(tc.pattern), dialer)
		if err != nil {
			t.Fatal(err)
		}
		_, problem := l.probe(t.Context())
		if refused := problem.Reason == reasonHostNotAllowed; refused == tc.allowed || dialed.Load() != tc.allowed {
			t.Errorf("%s with %s listed: dialed = %t, want %t; %s: %v", tc.server, tc.pattern, dialed.Load(), tc.allowed, problem.Reason, problem)
		}
	}
}
