package workloads

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func (w world) statefulSet(set *appsv1.StatefulSet) (writes []write) {
	revision, first := set.Name+"-"+hashOf(&set.Spec.Template), int32(0)
	if set.Spec.Ordinals != nil {
		first = set.Spec.Ordinals.Start
	}
	byName := map[string]*corev1.Pod{}
	for _, pod := range all[*corev1.Pod](w, set.Namespace) {
		byName[pod.Name] = pod
	}
	for ordinal := first; ordinal < first+*set.Spec.Replicas; ordinal++ {
		name := fmt.Sprintf("%s-%d", set.Name, ordinal)
		pod := byName[name]
		delete(byName, name)
		switch {
		case pod == nil:
			writes = append(writes, w.member(set, name, ordinal, revision)...)
		case pod.DeletionTimestamp != nil:
		case metav1.GetControllerOf(pod) == nil:
			pod = pod.DeepCopy()
			pod.OwnerReferences = append(pod.OwnerReferences, controllerRef(set)...)
			writes = append(writes, update(pod))
		case !metav1.IsControlledBy(pod, set):
		case hasEnded(pod), pod.Labels[appsv1.ControllerRevisionHashLabelKey] != revision && rolls(set, ordinal):
			writes = append(writes, remove(pod))
		}
	}
	pods := owned[*corev1.Pod](w, set)
	for _, pod := range pods {
		if byName[pod.Name] == nil {
			continue
		}
		writes = append(writes, remove(pod))
		for _, template := range set.Spec.VolumeClaimTemplates {
			if set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
				writes = append(writes, remove(claimFor(set, &template, pod.Name)))
			}
		}
	}
	return append(writes, ifChanged(set, withStatus(set, pods, revision))...)
}

// rolls reports whether the controller itself replaces a pod of an old revision.
func rolls(set *appsv1.StatefulSet, ordinal int32) bool {
	strategy := set.Spec.UpdateStrategy
	return strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType &&
		(strategy.RollingUpdate == nil || ordinal >= ptr.Deref(strategy.RollingUpdate.Partition, 0))
}

// member creates a pod, and those of its claims that do not exist.
func (w world) member(set *appsv1.StatefulSet, name string, ordinal int32, revision string) (writes []write) {
	pod := podFor(set, &set.Spec.Template, labels.Set{
		appsv1.ControllerRevisionHashLabelKey: revision, appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: fmt.Sprint(ordinal),
	})
	pod.Name, pod.GenerateName, pod.Spec.Hostname, pod.Spec.Subdomain = name, "", name, set.Spec.ServiceName
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := claimFor(set, &template, name)
		if !slices.ContainsFunc(all[*corev1.PersistentVolumeClaim](w, set.Namespace), func(c *corev1.PersistentVolumeClaim) bool { return c.Name == claim.Name }) {
			writes = append(writes, create(claim))
		}
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name }), corev1.Volume{
			Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}},
		})
	}
	return append(writes, create(pod))
}

func claimFor(set *appsv1.StatefulSet, template *corev1.PersistentVolumeClaim, pod string) *corev1.PersistentVolumeClaim {
	claim := template.DeepCopy()
	claim.Namespace, claim.Name, claim.Labels = set.Namespace, template.Name+"-"+pod, labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
	if set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		claim.OwnerReferences = controllerRef(set)
	}
	return claim
}

func withStatus(set *appsv1.StatefulSet, pods []*corev1.Pod, revision string) *appsv1.StatefulSet {
	at := func(revision string) int32 {
		return count(pods, func(pod *corev1.Pod) bool { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == revision })
	}
	current, ready := cmp.Or(set.Status.CurrentRevision, revision), count(pods, isReady)
	if at(revision) == *set.Spec.Replicas && ready == *set.Spec.Replicas {
		current = revision
	}
	set = set.DeepCopy()
	set.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, Replicas: int32(len(pods)), ReadyReplicas: ready, AvailableReplicas: ready,
		CurrentRevision: current, CurrentReplicas: at(current), UpdateRevision: revision, UpdatedReplicas: at(revision),
	}
	return set
}
