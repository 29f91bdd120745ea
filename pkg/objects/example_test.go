package objects_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// zones labels each pod with the zone of its node.
var zones = controller.Define("zones", func(ctx context.Context) (*controller.Controller, error) {
	nodes := watch.For(ctx, watch.Typed[*corev1.Node](ctx))
	pods := objects.Typed[*corev1.Pod](ctx)
	return controller.New(ctx, watch.Typed[*corev1.Pod](ctx, watch.Fields("spec.nodeName!=")), reconciler.Func[*corev1.Pod](
		func(ctx context.Context, pod *corev1.Pod) error {
			node, err := nodes.Get(ctx, "", pod.Spec.NodeName)
			if err != nil {
				return err
			}
			// No request is made if the label is already right.
			_, err = pods.Patch(ctx, pod, func(pod *corev1.Pod) {
				metav1.SetMetaDataLabel(&pod.ObjectMeta, "example.com/zone", node.Labels[corev1.LabelTopologyZone])
			})
			return err
		}))
})

func Example() {
	fmt.Println(zones.Name())
	// Output: zones
}
