package health

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// shortcut answers the plain cases of the commonest kinds from their Go types, since converting one for kstatus costs
// more than the rest of a reconcile. It never disagrees with the general rules, and leaves them anything unusual.
func (c Checker) shortcut(obj runtime.Object) (r Result, ok bool) {
	switch obj := obj.(type) {
	case *corev1.Service:
		return Result{Status: Ready}, obj.DeletionTimestamp == nil && obj.Spec.Type != corev1.ServiceTypeLoadBalancer && len(obj.Status.Conditions) == 0
	case *appsv1.Deployment:
		var available, complete bool
		for _, condition := range obj.Status.Conditions {
			switch isTrue := condition.Status == corev1.ConditionTrue; {
			case condition.Type == appsv1.DeploymentAvailable:
				available = isTrue
			case condition.Type == appsv1.DeploymentProgressing && condition.Reason != "ProgressDeadlineExceeded":
				complete = isTrue && condition.Reason == "NewReplicaSetAvailable"
			default:
				return r, false
			}
		}
		want, s := ptr.Deref(obj.Spec.Replicas, 1), &obj.Status
		switch {
		case obj.DeletionTimestamp != nil:
		case s.AvailableReplicas < want || s.UpdatedReplicas < want || 0 < s.ObservedGeneration && s.ObservedGeneration < obj.Generation:
			return result(InProgress, rollingOut), c.OmitCounts
		case available && complete && s.ObservedGeneration == obj.Generation:
			return Result{Status: Ready}, s.Replicas == want && s.UpdatedReplicas == want && s.ReadyReplicas == want
		}
	}
	return r, false
}
