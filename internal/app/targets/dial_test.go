package targets

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// Only the dialer learns where a name leads.
func TestAWildcardDoesNotCoverLoopback(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	at, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"localhost", at.Hostname()} {
		l, err := newLink(t.Context(), "east", []byte(`{apiVersion: v1, kind: Config, contexts: [{name: a, context: {cluster: a, user: a}}],
  users: [{name: a, user: {token: a}}], clusters: [{name: a, cluster: {server: "https://`+host+":"+at.Port()+`"}}]}`), hosts("*"))
		if err != nil {
			t.Fatal(err)
		}
		if _, problem := l.probe(t.Context()); problem == nil || problem.Reason != reasonHostNotAllowed {
			t.Errorf("%s: want HostNotAllowed, got %v", host, problem)
		}
	}
}
