package sandbox

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/controller"
)

type rendererKey struct{}

// WithRenderer returns a context in which [For] returns r. Tables inject the engine, since their clock cannot wait on a pipe.
func WithRenderer(ctx context.Context, r render.Renderer) context.Context {
	return context.WithValue(ctx, rendererKey{}, r)
}

// For returns the process's pool. It follows the operator's limits, and a change of them queues the keys that
// rendered. Call it in a constructor.
func For(ctx context.Context) (render.Renderer, error) {
	if r, ok := ctx.Value(rendererKey{}).(render.Renderer); ok {
		return r, nil
	}
	setting, err := settings.Watch(ctx)
	if err != nil {
		return nil, err
	}
	shared, err := controller.Shared(ctx, func(ctx context.Context) (*state, error) { return newState(ctx), nil })
	if err != nil {
		return nil, err
	}
	return &Pool{shared, func(ctx context.Context) Limits { return setting.Get(ctx).Render }}, nil
}
