package targets

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
)

func hosts(pattern string) func(context.Context) settings.Allowed {
	return func(context.Context) settings.Allowed { return settings.Allowed{Patterns: []string{pattern}} }
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// linkTo serves handler on loopback, and returns a link to it that trusts its certificate or not.
func linkTo(t *testing.T, trusted bool, handler http.HandlerFunc) *link {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := ""
	if trusted {
		authority = base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	}
	l, err := newLink(t.Context(), "east", fmt.Appendf(nil, `{apiVersion: v1, kind: Config, contexts: [{name: a, context: {cluster: a, user: a}}],
  users: [{name: a, user: {token: "pasted\r\n"}}],
  clusters: [{name: a, cluster: {server: %q, certificate-authority-data: %q}}]}`, server.URL, authority), hosts("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.dialer.CloseAll)
	return l
}

func TestProbeQuotesOnlyAStatus(t *testing.T) {
	var followed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer other.Close()
	for want, handler := range map[string]http.HandlerFunc{
		"answered 500 Internal Server Error": answer(500, "private"),
		"answered 403 Forbidden":             answer(403, `{"message": "private"}`),
		"Unavailable: etcd is down":          answer(503, `{"kind": "Status", "code": 503, "message": "etcd is down"}`),
		"does not accept the credentials":    answer(401, `{"kind": "Status", "code": 401}`),
		"put new ones in the Secret":         answer(403, `{"kind": "Status", "code": 403, "message": "User \"system:anonymous\" cannot"}`),
		"does not answer as a Kubernetes":    answer(200, "private"),
		"as a Kubernetes API server does":    answer(200, `{"gitVersion": "private"}`),
		"a redirect, which is never":         http.RedirectHandler(other.URL+"/private", http.StatusFound).ServeHTTP,
		"the reply was not HTTP": func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, "private words\r\n\r\n")
				_ = conn.Close()
			}
		},
		"is not signed by": nil,
	} {
		_, problem := linkTo(t, handler != nil, handler).probe(t.Context())
		if problem == nil || !strings.Contains(problem.Message, want) || strings.Contains(problem.Message, "private") {
			t.Errorf("want a problem with %q and nothing private, got %v", want, problem)
		}
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestTokenLosesItsLineBreak(t *testing.T) {
	l := linkTo(t, true, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, req.Header.Get("Authorization"))
	})
	if _, got, err := l.get(t.Context(), "version"); err != nil || string(got) != "Bearer pasted" {
		t.Errorf("want the bare token, got %q and %v", got, err)
	}
}

func TestProbeStopsOnceItsHostIsNotAllowed(t *testing.T) {
	l := linkTo(t, true, func(http.ResponseWriter, *http.Request) { t.Error("the server was asked") })
	l.hosts = hosts("other.invalid")
	if _, problem := l.probe(t.Context()); problem == nil || problem.Reason != "HostNotAllowed" {
		t.Errorf("want HostNotAllowed, got %v", problem)
	}
}

func TestGatePassesOnlyAStatusAsARefusal(t *testing.T) {
	const status = `{"kind": "Status", "apiVersion": "v1", "message": "no"}`
	for body, want := range map[string]string{status: status, "private": "", `{"kind": "Pod", "message": "private"}`: ""} {
		l := linkTo(t, true, answer(http.StatusBadGateway, body))
		req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, l.server.String(), nil)
		resp, err := (&gate{l, t.Context()}).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(resp.Body)
		if _ = resp.Body.Close(); err != nil || string(got) != want {
			t.Errorf("for %s: want %q, got %q and %v", body, want, got, err)
		}
	}
}

func TestFullLaneTurnsRunsAwayOnceItStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, pool := &link{}, &Pool{}
		for range laneWidth {
			if !l.lane(pool).enter() {
				t.Fatal("a lane with room turned a run away")
			}
		}
		time.AfterFunc(laneWait/2, l.lane(pool).leave)
		if !l.lane(pool).enter() {
			t.Error("a lane that moves turned a run away")
		}
		began := time.Now()
		for range 1000 {
			if l.lane(pool).enter() {
				t.Fatal("a full lane let a run in")
			}
		}
		if waited := time.Since(began); waited != laneWait {
			t.Errorf("want %v of waiting in all, got %v", laneWait, waited)
		}
		if !l.lane(&Pool{}).enter() {
			t.Error("another controller was turned away")
		}
	})
}
