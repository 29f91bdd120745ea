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

var byConfigMap = watch.NewIndex("mounted ConfigMap", func(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap != nil {
			names = append(names, volume.ConfigMap.Name)
		}
	}
	return names
})

var mounts = controller.Define("mounts", func(ctx context.Context) (*controller.Controller, error) {
	pods := watch.For(ctx, watch.Typed[*corev1.Pod](ctx)).When(watch.GenerationChanged)
	return controller.New(ctx, watch.Typed[*corev1.ConfigMap](ctx), reconciler.Func[*corev1.ConfigMap](
		func(ctx context.Context, config *corev1.ConfigMap) error {
			users, err := pods.ListBy(ctx, byConfigMap, config.Namespace, config.Name)
			if err == nil && len(users) == 0 {
				reconciler.Eventf(ctx, "Unused", "no pod mounts it")
			}
			return err
		}))
})

func ExampleLister_ListBy() {
	fmt.Println(mounts.Name())
	// Output: mounts
}

func ExampleValue() {
	region := watch.NewValue("region", "north")
	region.Set("south") // Runs every key that has read it.
	fmt.Println(region.Get(context.Background()))
	// Output: south
}
