package health_test

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/health"
)

func ExampleOf() {
	result := health.Of(&batchv1.Job{Status: batchv1.JobStatus{StartTime: new(metav1.Now())}})
	fmt.Println(result.Status, result.Message)
	// Output: InProgress Job is running
}

// A LoadBalancer Service counts as ready only once it has an address.
func ExampleFor() {
	rule := health.For(schema.GroupKind{Kind: "Service"}, func(s *corev1.Service) health.Result {
		if s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0 {
			return health.Result{Status: health.InProgress, Message: "waiting for an address"}
		}
		return health.Result{Status: health.Ready}
	})
	service := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
	fmt.Println(health.Checker{Rules: []health.Rule{rule}}.Of(service).Message)
	// Output: waiting for an address
}
