package watch_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// A Service runs again whenever a pod enters or leaves its selector, with no handler to write.
func ExampleFor() {
	definition := controller.Define("backends", func(ctx context.Context) (*controller.Controller, error) {
		pods := watch.For(ctx, watch.Metadata(ctx, corev1.SchemeGroupVersion.WithKind("Pod")))
		return controller.New(ctx, watch.Typed[*corev1.Service](ctx), reconciler.Func[*corev1.Service](
			func(ctx context.Context, service *corev1.Service) error {
				backends, err := pods.List(ctx, service.Namespace, labels.SelectorFromSet(service.Spec.Selector))
				if err == nil && len(backends) == 0 {
					reconciler.Warningf(ctx, "NoBackends", "the selector matches no pod")
				}
				return err
			}))
	})
	fmt.Println(definition.Name())
	// Output: backends
}

func ExampleValue() {
	region := watch.NewValue("region", "north")
	region.Set("south") // Runs every key that has read it.
	fmt.Println(region.Get(context.Background()))
	// Output: south
}
