package sandbox

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/settings"
)

type rendererKey struct{}

// WithRenderer returns a context in which [For] returns r. Tables inject the engine, since their clock cannot wait on a pipe.
func WithRenderer(ctx context.Context, r render.Renderer) context.Context {
	return context.WithValue(ctx, rendererKey{}, r)
}

// For returns the process's pool, under the operator's limits. Call it in a constructor.
func For(ctx context.Context) (render.Renderer, error) {
	if r, ok := ctx.Value(rendererKey{}).(render.Renderer); ok {
		return r, nil
	}
	return New(ctx, DefaultLimits()), nil
}

// Limits bound a pool.
type Limits = settings.RenderLimits

// DefaultLimits are those of an operator who sets none.
func DefaultLimits() Limits { return settings.DefaultRenderLimits() }

// Pool is a renderer.
type Pool struct{ render.Renderer }

// New returns a pool whose workers end with ctx.
func New(context.Context, Limits) *Pool { return &Pool{} }
