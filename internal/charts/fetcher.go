// Package charts fetches charts.
package charts

import (
	"context"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/settings"
)

// ErrPending is wrapped by the error for a chart that is on its way. The key runs again when the fetch ends.
var ErrPending = errors.New("the chart is being fetched")

// Fetcher gets charts for controllers and admission handlers.
type Fetcher struct{}

// New returns a fetcher. Call it in a constructor.
func New(context.Context) (*Fetcher, error) { return &Fetcher{}, nil }

// Get returns a definition's archive, or nil for a CUE definition.
func (*Fetcher) Get(ctx context.Context, d render.Definition) ([]byte, error) {
	return Local{}.Get(ctx, d)
}

type transportKey struct{}

// WithTransport returns a context whose fetchers send their requests through rt.
func WithTransport(ctx context.Context, rt http.RoundTripper) context.Context {
	return context.WithValue(ctx, transportKey{}, rt)
}

// Local gets charts with no cluster.
type Local struct {
	Hosts      settings.Allowed
	ConfigMaps []*corev1.ConfigMap
	Secrets    []*corev1.Secret
}

// Get returns a definition's archive, or nil for a CUE definition.
func (Local) Get(_ context.Context, d render.Definition) ([]byte, error) {
	if d.Helm == nil {
		return nil, nil
	}
	return nil, render.Errorf(render.InvalidChart, "charts are not supported")
}
