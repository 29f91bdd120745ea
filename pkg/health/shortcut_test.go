package health

import (
	"math/rand/v2"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func TestShortcutsAgreeWithTheGeneralRules(t *testing.T) {
	r, taken := rand.New(rand.NewPCG(1, 2)), map[Status]int{}
	count := func() int32 { return oneOf[int32](r, 0, 1, 2, 2, 2, 2, 2, 2, 3) }
	for range 5000 {
		meta := metav1.ObjectMeta{Generation: oneOf[int64](r, 0, 2, 2, 2), DeletionTimestamp: oneOf(r, nil, nil, nil, new(metav1.Unix(1, 0)))}
		d := &appsv1.Deployment{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta,
			Spec: appsv1.DeploymentSpec{Replicas: oneOf(r, nil, new(count()), new(count())), ProgressDeadlineSeconds: oneOf(r, nil, new(int32(600)))},
			Status: appsv1.DeploymentStatus{
				ObservedGeneration: oneOf[int64](r, 0, 1, 2, 2, 2, 3), Replicas: count(), UpdatedReplicas: count(), ReadyReplicas: count(), AvailableReplicas: count(),
			},
		}
		for _, name := range []appsv1.DeploymentConditionType{"Available", "Progressing", oneOf[appsv1.DeploymentConditionType](r, "ReplicaFailure", "Stalled")} {
			if usual := name == "Available" || name == "Progressing"; usual == (r.IntN(8) > 0) {
				d.Status.Conditions = append(d.Status.Conditions, appsv1.DeploymentCondition{
					Type: name, Status: oneOf[corev1.ConditionStatus](r, "True", "True", "True", "False"),
					Reason: oneOf(r, "NewReplicaSetAvailable", "NewReplicaSetAvailable", "ReplicaSetUpdated", "ProgressDeadlineExceeded"),
				})
			}
		}
		s := &corev1.Service{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta,
			Spec:   corev1.ServiceSpec{Type: oneOf[corev1.ServiceType](r, "", "NodePort", "LoadBalancer")},
			Status: corev1.ServiceStatus{Conditions: oneOf(r, nil, []metav1.Condition{{Type: "Ready", Status: "False"}})},
		}
		obj, checker := oneOf[runtime.Object](r, d, d, d, d, s), Checker{OmitCounts: r.IntN(2) == 0}
		got, ok := checker.shortcut(obj)
		if !ok {
			continue
		}
		if obj == d {
			taken[got.Status]++
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if want := checker.Of(&unstructured.Unstructured{Object: content}); err != nil || got != want {
			t.Fatalf("got %v, want %v (%v), for %v", got, want, err, content)
		}
	}
	if taken[Ready] < 10 || taken[InProgress] < 10 {
		t.Errorf("too few Deployments took a shortcut: %v", taken)
	}
}
