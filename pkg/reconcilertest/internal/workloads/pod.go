package workloads

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// State is what a pod's containers are doing.
type State string

// The states.
const (
	Ready     State = "ready"
	Unready   State = "unready"
	Succeeded State = "succeeded"
	Failed    State = "failed"
)

// start is the kubelet's part: a pod that nothing holds back becomes ready.
func start(pod *corev1.Pod) []write {
	if pod.Status.Phase != corev1.PodPending || len(pod.Spec.SchedulingGates) > 0 {
		return nil
	}
	return []write{setStatus(inState(pod, Ready))}
}

func inState(pod *corev1.Pod, state State) *corev1.Pod {
	pod, now := pod.DeepCopy(), metav1.Now()
	status, ready := &pod.Status, conditionStatus(state == Ready)
	status.Phase, status.StartTime = corev1.PodRunning, cmp.Or(status.StartTime, &now)
	container := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	switch state {
	case Succeeded:
		status.Phase, container = corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}}
	case Failed:
		status.Phase, container = corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, FinishedAt: now}}
	}
	if status.PodIP == "" {
		// The address follows from the name, so that it does not depend on the order in which pods start.
		sum := sha256.Sum256([]byte(pod.Namespace + "/" + cmp.Or(pod.GenerateName, pod.Name) + pod.Labels[appsv1.PodIndexLabel]))
		status.PodIP = fmt.Sprintf("10.244.%d.%d", sum[0], 1+sum[1]%254)
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: *status.StartTime},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
	}
	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: state == Ready, State: container})
	}
	return pod
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func count(pods []*corev1.Pod, match func(*corev1.Pod) bool) (n int32) {
	for _, pod := range pods {
		if match(pod) {
			n++
		}
	}
	return n
}

func podFor(owner kube.Object, template *corev1.PodTemplateSpec, extra labels.Set) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), GenerateName: cmp.Or(owner.GetGenerateName(), owner.GetName()+"-"), OwnerReferences: controllerRef(owner),
		Labels: labels.Merge(template.Labels, extra), Annotations: template.Annotations, Finalizers: template.Finalizers,
	}}
}

func hashOf(template *corev1.PodTemplateSpec) string {
	data, _ := json.Marshal(template) // A built-in type always encodes.
	return fmt.Sprintf("%.5x", sha256.Sum256(data))
}

// bind is the provisioner's part: a claim is bound, and grows, at once.
func bind(claim *corev1.PersistentVolumeClaim) []write {
	bound := claim.DeepCopy()
	bound.Status.Phase, bound.Status.AccessModes, bound.Status.Capacity = corev1.ClaimBound, claim.Spec.AccessModes, claim.Spec.Resources.Requests
	return ifChanged(claim, bound)
}
