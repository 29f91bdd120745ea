package localcluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FailAnnotation on a pod or a pod template makes the pod fail until it is
// removed or set to "false". Its value is the reason that the containers report,
// such as "ImagePullBackOff"; "true" and "" mean "CrashLoopBackOff". The pod of
// a Job fails for good.
const FailAnnotation = "localcluster.trimtab.dev/fail"

// podStatus returns the status that a scheduled pod should have. Given its own
// result it returns the same, whatever the time.
func podStatus(pod *corev1.Pod, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		return status
	}
	if status.StartTime == nil {
		status.StartTime = &now
	}
	started := *status.StartTime
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	exited := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, Reason: reason, StartedAt: started, FinishedAt: started,
		}}
	}

	reason, failing := failure(pod)
	owner := metav1.GetControllerOf(pod)
	ends := pod.DeletionTimestamp != nil || owner != nil && owner.Kind == "Job"
	var state corev1.ContainerState
	switch {
	case ends && failing:
		status.Phase, state = corev1.PodFailed, exited(1, reason)
	case ends:
		status.Phase, state = corev1.PodSucceeded, exited(0, "Completed")
	case failing:
		status.Phase, state.Waiting = corev1.PodRunning, &corev1.ContainerStateWaiting{
			Reason: reason, Message: "failing because of the annotation " + FailAnnotation,
		}
	default:
		status.Phase, state = corev1.PodRunning, running
	}

	status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, state))
	}
	for _, c := range pod.Spec.InitContainers {
		initState := exited(0, "Completed")
		if sidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways; sidecar && !ends {
			initState = running
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, initState))
	}

	healthy := state.Running != nil
	setCondition(&status, corev1.PodScheduled, true, now)
	setCondition(&status, corev1.PodInitialized, true, now)
	setCondition(&status, corev1.ContainersReady, healthy, now)
	setCondition(&status, corev1.PodReady, healthy && gatesOpen(pod), now)
	return status
}

func failure(pod *corev1.Pod) (reason string, failing bool) {
	reason, failing = pod.Annotations[FailAnnotation]
	if reason == "" || reason == "true" {
		reason = "CrashLoopBackOff"
	}
	return reason, failing && reason != "false"
}

func gatesOpen(pod *corev1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
			return false
		}
	}
	return true
}

func containerStatus(c corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
	running := state.Running != nil
	return corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: running, Started: &running}
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
	if !holds {
		want.Status, want.Reason = corev1.ConditionFalse, "ContainersNotReady"
	}
	if !holds && status.Phase == corev1.PodSucceeded {
		want.Reason = "PodCompleted"
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		status.Conditions = append(status.Conditions, want)
	case status.Conditions[i].Status != want.Status:
		status.Conditions[i] = want
	}
}
