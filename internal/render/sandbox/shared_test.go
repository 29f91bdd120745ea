package sandbox

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// spinner renders a runaway chart with each of two renderers. A table can wait for that, since it leaves no worker alive.
type spinner [2]render.Renderer

func (s spinner) Reconcile(ctx context.Context, _ *v1alpha1.ComponentDefinition) error {
	for _, renderer := range s {
		_, err := renderer.Render(ctx, chart(spinning))
		reconciler.Eventf(ctx, "Rendered", "%v", err)
	}
	return nil
}

func TestFor(t *testing.T) {
	t.Parallel()
	limit := func(cpu string) rt.Objects {
		return rt.Objects{rt.Setting(settings.Name, map[string]string{"render-cpu-time": cpu})}
	}
	rt.Table{{
		Name:  "shares one cache, counts, and follows the limits",
		Given: append(limit("100ms"), &v1alpha1.ComponentDefinition{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "web"}}),
		Steps: rt.Steps{
			rt.Event("more than 100ms"),
			rt.Metric("trimtab_renders_total", 1, "operation=render", "result=limit"),
			rt.Metric("trimtab_render_cache_hits_total", 1, "operation=render"),
			rt.Apply(limit("110ms")...), rt.Event("more than 110ms"),
		},
	}}.Run(t, controller.Define("spinner", func(ctx context.Context) (*controller.Controller, error) {
		one, err := For(ctx)
		other, otherErr := For(ctx)
		if err := errors.Join(err, otherErr); err != nil {
			return nil, err
		}
		return controller.New(ctx, watch.Typed[*v1alpha1.ComponentDefinition](ctx), spinner{one, other}, controller.Foreign())
	}))
}
