package components

import (
	"io"
	"net/http"
	"path"
	"sync"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
)

// Cluster is the shared one, with both processes running.
func Cluster(t *testing.T) *localcluster.Cluster {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	if err := start(); err != nil {
		t.Fatal(err)
	}
	return shared.Cluster
}

// gates hold back the watches of a resource while they are locked.
var gates = map[string]*sync.RWMutex{"applications": {}, "applicationbindings": {}, "componentdefinitions": {}, "validatingwebhookconfigurations": {}}

// Lag holds back the processes' caches of a resource until the result is called. The test must not be parallel.
func Lag(t *testing.T, resource string) (release func()) {
	gates[resource].Lock()
	release = sync.OnceFunc(gates[resource].Unlock)
	t.Cleanup(release)
	return release
}

type gatedTransport struct{ next http.RoundTripper }

func withGates(next http.RoundTripper) http.RoundTripper { return gatedTransport{next} }

func (g gatedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	if gate := gates[path.Base(req.URL.Path)]; err == nil && gate != nil && req.URL.Query().Get("watch") == "true" {
		resp.Body = gatedBody{resp.Body, gate}
	}
	return resp, err
}

type gatedBody struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (g gatedBody) Read(p []byte) (int, error) {
	n, err := g.ReadCloser.Read(p)
	g.gate.RLock()
	defer g.gate.RUnlock()
	return n, err
}
