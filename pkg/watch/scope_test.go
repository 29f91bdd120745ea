package watch_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	configmapinformer "knative.dev/pkg/client/injection/kube/informers/core/v1/configmap"

	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestAReadInTheWrongScopeDoesNotSayThatThereIsNone(t *testing.T) {
	rig := newRig(t)
	setConfigMap(t, rig, "c", "", nil)
	rig.Start(reporter(func(ctx context.Context) reading {
		namespaces, nodes := watch.For(ctx, watch.Typed[*corev1.Namespace](ctx)), watch.For(ctx, watch.Typed[*corev1.Node](ctx))
		configMaps, generated := watch.For(ctx, watch.Typed[*corev1.ConfigMap](ctx)), watch.For(ctx, configmapinformer.Get(ctx))
		return func(ctx context.Context, w *widget) (_ string, err error) {
			switch w.Name {
			case "list":
				return names(namespaces.List(ctx, "shop", nil))
			case "empty":
				_, err = nodes.Get(ctx, "shop", "n")
			case "get":
				_, err = configMaps.Get(ctx, "", "c")
			case "generated":
				_, err = generated.Get(ctx, "", "c")
			case "unset":
				_, err = configMaps.Get(ctx, "", "")
			}
			return "", err
		}
	}))
	for name, want := range map[string]string{
		"list":      `Namespace is cluster-scoped: read it with the namespace "", not "shop"`,
		"empty":     `Node is cluster-scoped: read it with the namespace "", not "shop"`,
		"get":       `ConfigMap is namespaced: getting "c" needs a namespace`,
		"generated": `configmaps is namespaced: getting "c" needs a namespace`,
		"unset":     "absent",
	} {
		rig.Create("Widget", name, spec{})
		rig.Settle()
		if got := rig.Get("Widget", name).Status.Value; got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}
