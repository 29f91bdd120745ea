package health

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// builtInGroups are the API groups that Kubernetes itself serves. A suffix would not tell: Gateway's group ends in k8s.io.
var builtInGroups = sets.New(
	"", "admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "apps", "autoscaling", "batch",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io",
	"networking.k8s.io", "node.k8s.io", "policy", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
)

func withKind(content map[string]any, kind schema.GroupVersionKind) map[string]any {
	content = maps.Clone(content)
	content["apiVersion"], content["kind"] = kind.GroupVersion().String(), kind.Kind
	return content
}

// withoutTemplate returns a shallow copy of the common workloads without their pod template and managedFields, which no
// rule reads and which are nearly all that converting them would cost.
func withoutTemplate(obj runtime.Object) runtime.Object {
	lean := func(m *metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Generation: m.Generation, DeletionTimestamp: m.DeletionTimestamp, Finalizers: m.Finalizers}
	}
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		spec := appsv1.DeploymentSpec{Replicas: obj.Spec.Replicas, ProgressDeadlineSeconds: obj.Spec.ProgressDeadlineSeconds}
		return &appsv1.Deployment{ObjectMeta: lean(&obj.ObjectMeta), Spec: spec, Status: obj.Status}
	case *appsv1.StatefulSet:
		spec := appsv1.StatefulSetSpec{Replicas: obj.Spec.Replicas, UpdateStrategy: obj.Spec.UpdateStrategy}
		return &appsv1.StatefulSet{ObjectMeta: lean(&obj.ObjectMeta), Spec: spec, Status: obj.Status}
	case *appsv1.DaemonSet:
		return &appsv1.DaemonSet{ObjectMeta: lean(&obj.ObjectMeta), Status: obj.Status}
	case *batchv1.Job:
		return &batchv1.Job{ObjectMeta: lean(&obj.ObjectMeta), Status: obj.Status}
	case *corev1.Service:
		spec := corev1.ServiceSpec{Type: obj.Spec.Type, ClusterIP: obj.Spec.ClusterIP}
		return &corev1.Service{ObjectMeta: lean(&obj.ObjectMeta), Spec: spec, Status: obj.Status}
	}
	return obj
}
