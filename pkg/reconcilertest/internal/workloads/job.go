package workloads

import (
	"cmp"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func (w world) job(job *batchv1.Job) (writes []write) {
	if by := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName); by != batchv1.JobControllerName ||
		hasCondition(job, batchv1.JobComplete) || hasCondition(job, batchv1.JobFailed) {
		return nil
	}
	pods := owned[*corev1.Pod](w, job)
	active := slices.DeleteFunc(slices.Clone(pods), hasEnded)
	next, now := job.DeepCopy(), metav1.Now()
	status := &next.Status
	status.Active, status.Ready = int32(len(active)), new(count(active, isReady))
	status.Succeeded = max(status.Succeeded, count(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }))
	status.Failed = max(status.Failed, count(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }))

	suspended, failed := ptr.Deref(job.Spec.Suspend, false), status.Failed > *job.Spec.BackoffLimit
	wanted, complete := *job.Spec.Parallelism, status.Succeeded > 0 && len(active) == 0
	if completions := job.Spec.Completions; completions != nil {
		wanted, complete = max(0, min(wanted, *completions-status.Succeeded)), status.Succeeded >= *completions
	} else if status.Succeeded > 0 {
		wanted = status.Active
	}
	if suspended || failed {
		wanted = 0
	}
	for _, pod := range active[min(wanted, status.Active):] {
		writes = append(writes, remove(pod))
	}
	for range wanted - status.Active {
		pod := jobPod(job, pods)
		pods, writes = append(pods, pod), append(writes, create(pod))
	}

	if !suspended {
		status.StartTime = cmp.Or(status.StartTime, &now)
	}
	switch {
	case len(writes) > 0:
	case failed:
		setCondition(next, batchv1.JobFailureTarget, batchv1.JobReasonBackoffLimitExceeded)
		setCondition(next, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded)
	case suspended:
		status.StartTime = nil
		setCondition(next, batchv1.JobSuspended, "JobSuspended")
	case complete:
		status.CompletionTime = &now
		setCondition(next, batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached)
		setCondition(next, batchv1.JobComplete, batchv1.JobReasonCompletionsReached)
	}
	if !suspended {
		// The real controller turns it False. Then the end would depend on whether the Job was ever seen suspended.
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended })
	}
	return append(writes, ifChanged(job, next)...)
}

// jobPod gives the pod of an indexed Job the lowest index that no other has, unless that failed.
func jobPod(job *batchv1.Job, others []*corev1.Pod) *corev1.Pod {
	pod := podFor(job, &job.Spec.Template, nil)
	if ptr.Deref(job.Spec.CompletionMode, "") != batchv1.IndexedCompletion {
		return pod
	}
	for i := 0; ; i++ {
		index := strconv.Itoa(i)
		if !slices.ContainsFunc(others, func(other *corev1.Pod) bool {
			return other.Annotations[batchv1.JobCompletionIndexAnnotation] == index && other.Status.Phase != corev1.PodFailed
		}) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
			metav1.SetMetaDataLabel(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
			pod.GenerateName, pod.Spec.Hostname = pod.GenerateName+index+"-", job.Name+"-"+index
			return pod
		}
	}
}

func hasCondition(job *batchv1.Job, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func setCondition(job *batchv1.Job, kind batchv1.JobConditionType, reason string) {
	if now := metav1.Now(); !hasCondition(job, kind) {
		job.Status.Conditions = append(job.Status.Conditions,
			batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, LastProbeTime: now, LastTransitionTime: now})
	}
}
