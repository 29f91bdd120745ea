package watch_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestAGroupTracksEveryKindUntilNoKeyUsesIt(t *testing.T) {
	rig := newRig(t)
	group := watch.NewGroup("parts")
	rig.Start(reporter(func(context.Context) reading {
		return func(ctx context.Context, w *widget) (string, error) {
			if w.Spec.Value == "off" {
				return "off", nil
			}
			selector := testkit.Must(labels.Parse(w.Spec.Value))(t)
			configMaps, first := names(watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx)).InGroup(group).List(ctx, w.Namespace, selector))
			cogs, second := names(watch.For(ctx, watch.Metadata(ctx, testkit.Kind("Cog"))).InGroup(group).List(ctx, w.Namespace, selector))
			return configMaps + cogs, errors.Join(first, second)
		}
	})).Caches.Linger = time.Second
	rig.Create("Widget", "a", spec{Value: "tier=web"})
	rig.Create("Widget", "b", spec{Value: "tier=db"})
	shows(t, rig, "a", "not served")
	install(t, rig, "Cog")
	shows(t, rig, "a", "[][]")

	setConfigMap(t, rig, "z", "", labels.Set{"tier": "web"})
	shows(t, rig, "a", "[z][]")
	ignores(t, rig, func() { setConfigMap(t, rig, "y", "", labels.Set{"tier": "db"}) })
	shows(t, rig, "b", "[y][]")

	rig.Delete("Widget", "b")
	rig.Create("Cog", "c", spec{})
	rig.Patch("Cog", "c", `{"metadata":{"labels":{"tier":"web"}}}`)
	shows(t, rig, "a", "[z][c]")
	deleteConfigMap(t, rig, "z")
	shows(t, rig, "a", "[][c]")

	rig.Patch("Widget", "a", `{"spec":{"value":"off"}}`)
	rig.Eventually("the watches to end", func() bool { return rig.Wire.Watches("cogs")+rig.Wire.Watches("configmaps") == 0 })
	rig.Patch("Widget", "a", `{"spec":{"value":"tier=web"}}`)
	shows(t, rig, "a", "[][c]")
	rig.Delete("Cog", "c")
	shows(t, rig, "a", "[][]")
}
