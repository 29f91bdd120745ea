package targets_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	tt "github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
)

// babbler answers the requests for a path with success, and a body that is not Kubernetes'.
type babbler struct {
	next       http.RoundTripper
	path, body string
}

func (b babbler) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(req.URL.Path, b.path) {
		return b.next.RoundTrip(req)
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(b.body))}, nil
}

func TestASuccessThatCannotBeDecodedIsNotQuoted(t *testing.T) {
	for path, want := range map[string]string{"/configmaps": "reply is not a list of that kind", "/api/v1": "reply is not a list of resources"} {
		copies(t, rt.Table{{
			Name:  want,
			Given: append(tt.Clusters("east", "west"), rt.YAML(`{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}`)),
			Steps: rt.Steps{rt.Advance(time.Minute), rt.Error(want)},
		}}, func(next http.RoundTripper) http.RoundTripper { return babbler{next, path, `{"resources": "private"}`} }, func() {})
	}
}
