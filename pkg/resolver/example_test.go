package resolver_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/resolver"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// sinks keeps a ConfigMap's url at the address of its sink.
var sinks = controller.Define("sinks", func(ctx context.Context) (*controller.Controller, error) {
	configMaps := objects.Typed[*corev1.ConfigMap](ctx)
	return controller.New(ctx, watch.Typed[*corev1.ConfigMap](ctx, watch.Labels("example.com/sink")), reconciler.Func[*corev1.ConfigMap](
		func(ctx context.Context, config *corev1.ConfigMap) error {
			var sink duckv1.Destination
			if err := yaml.Unmarshal([]byte(config.Data["sink"]), &sink); err != nil {
				return reconciler.Permanent(err)
			}
			address, err := resolver.Address(ctx, config, sink)
			if err != nil {
				return err
			}
			_, err = configMaps.Patch(ctx, config, func(config *corev1.ConfigMap) { config.Data["url"] = address.URL.String() })
			return err
		}))
})

func Example() {
	fmt.Println(sinks.Name())
	// Output: sinks
}
