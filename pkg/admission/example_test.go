package admission_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/admission"
)

// A definition goes to sharedmain.Main, or to a table.
func ExampleMutate() {
	creator := admission.Define("creator", func(context.Context) (*admission.Handler, error) {
		return admission.Mutate(func(ctx context.Context, pod *corev1.Pod) error {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/creator", admission.RequestFrom(ctx).User.Username)
			return nil
		}, admission.Operations(admission.Create), admission.FailOpen(), admission.Timeout(2*time.Second))
	})
	fmt.Println(creator.Name())
	// Output: creator
}

func ExampleValidate() {
	region := admission.Define("region", func(context.Context) (*admission.Handler, error) {
		return admission.Validate(func(ctx context.Context, config *corev1.ConfigMap) error {
			if old, ok := admission.Old(ctx, config); ok && old.Data["region"] != config.Data["region"] {
				return admission.Denyf("the region cannot change from %q", old.Data["region"])
			}
			return nil
		})
	})
	fmt.Println(region.Name())
	// Output: region
}
