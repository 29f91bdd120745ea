package workloads

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func (w world) deployment(d *appsv1.Deployment) (writes []write) {
	hash, replicas := hashOf(&d.Spec.Template), *d.Spec.Replicas
	var current *appsv1.ReplicaSet
	for _, set := range owned[*appsv1.ReplicaSet](w, d) {
		if d.Spec.Paused || set.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == hash {
			current = set
		} else {
			writes = append(writes, remove(set))
		}
	}
	switch {
	case current == nil && !d.Spec.Paused:
		return append(writes, create(replicaSetFor(d, hash)))
	case current == nil:
		current = &appsv1.ReplicaSet{}
	case *current.Spec.Replicas != replicas:
		current = current.DeepCopy()
		current.Spec.Replicas = &replicas
		return append(writes, update(current))
	case current.Status.ObservedGeneration != current.Generation:
		return writes
	}
	next, seen := d.DeepCopy(), current.Status
	next.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: seen.Replicas, ReadyReplicas: seen.ReadyReplicas,
		AvailableReplicas: seen.ReadyReplicas, UnavailableReplicas: max(0, replicas-seen.ReadyReplicas),
	}
	if current.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == hash {
		next.Status.UpdatedReplicas = seen.Replicas
	}
	condition := func(kind appsv1.DeploymentConditionType, holds bool, reason string) appsv1.DeploymentCondition {
		for _, known := range d.Status.Conditions {
			if known.Type == kind && known.Reason == reason {
				return known
			}
		}
		return appsv1.DeploymentCondition{Type: kind, Status: conditionStatus(holds), Reason: reason, LastUpdateTime: metav1.Now(), LastTransitionTime: metav1.Now()}
	}
	if seen.ReadyReplicas >= replicas {
		next.Status.Conditions = append(next.Status.Conditions,
			condition(appsv1.DeploymentAvailable, true, "MinimumReplicasAvailable"), condition(appsv1.DeploymentProgressing, true, "NewReplicaSetAvailable"))
	} else {
		next.Status.Conditions = append(next.Status.Conditions,
			condition(appsv1.DeploymentAvailable, false, "MinimumReplicasUnavailable"), condition(appsv1.DeploymentProgressing, true, "ReplicaSetUpdated"))
	}
	return append(writes, ifChanged(d, next)...)
}

func replicaSetFor(d *appsv1.Deployment, hash string) *appsv1.ReplicaSet {
	spec, unique := d.Spec.DeepCopy(), labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	spec.Template.Labels, spec.Selector.MatchLabels = labels.Merge(spec.Template.Labels, unique), labels.Merge(spec.Selector.MatchLabels, unique)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, GenerateName: d.Name + "-", Labels: spec.Template.Labels, OwnerReferences: controllerRef(d)},
		Spec:       appsv1.ReplicaSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
	}
}

func (w world) replicaSet(set *appsv1.ReplicaSet) (writes []write) {
	pods, replicas := slices.DeleteFunc(owned[*corev1.Pod](w, set), hasEnded), int(*set.Spec.Replicas)
	for range replicas - len(pods) {
		writes = append(writes, create(podFor(set, &set.Spec.Template, nil)))
	}
	for _, pod := range pods[min(replicas, len(pods)):] {
		writes = append(writes, remove(pod))
	}
	next, ready := set.DeepCopy(), count(pods, isReady)
	next.Status = appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: int32(len(pods)), ReadyReplicas: ready, AvailableReplicas: ready}
	return append(writes, ifChanged(set, next)...)
}
