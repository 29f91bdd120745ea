package admission_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/admission"
)

func ExampleMutate() {
	handler, err := admission.Mutate(func(ctx context.Context, pod *corev1.Pod) error {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/creator", admission.RequestFrom(ctx).User.Username)
		return nil
	}, admission.Operations(admission.Create), admission.FailOpen(), admission.Timeout(2*time.Second))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(handler.Kind.Kind, handler.Operations)
	// Output: Pod [CREATE]
}

func ExampleValidate() {
	handler, err := admission.Validate(func(ctx context.Context, config *corev1.ConfigMap) error {
		if old, ok := admission.Old(ctx, config); ok && old.Data["region"] != config.Data["region"] {
			return admission.Deny("the region cannot change from %q", old.Data["region"])
		}
		return nil
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(handler.Kind.Kind)
	// Output: ConfigMap
}
