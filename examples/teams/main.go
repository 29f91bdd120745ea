// Command teams is a whole admission webhook: a pod with no team label gets the name of its namespace.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// TeamLabel is what main serves, and what the table tests.
var TeamLabel = admission.Define("team-label", func(context.Context) (*admission.Handler, error) {
	return admission.Mutate(func(ctx context.Context, pod *corev1.Pod) error {
		if pod.Labels["team"] == "" {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, "team", pod.Namespace)
			admission.Warnf(ctx, "the pod had no team label, so it was given %q", pod.Namespace)
		}
		return nil
	}, admission.Operations(admission.Create), admission.FailOpen())
})

func main() { sharedmain.Main("teams", TeamLabel) }
