package apiserver

import (
	"math"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		orPointer(&spec.Completions, 1)
	}
	orPointer(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		orPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	orPointer(&spec.BackoffLimit, 6)
	orPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	orPointer(&spec.Suspend, false)
	orPointer(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		orPointer(&spec.PodReplacementPolicy, batchv1.Failed)
		for _, rule := range spec.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				orDefault(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
	orPointer(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if spec.Selector != nil { // or else its template's labels are yet to be generated
		inheritLabels(job)
	}
	defaultPodSpec(&spec.Template.Spec)
}

func inheritLabels(job *batchv1.Job) {
	if len(job.Labels) == 0 {
		job.Labels = job.Spec.Template.Labels
	}
}

func jobRules(_ *Server, f *faults, job, old *batchv1.Job) {
	spec := &job.Spec
	if old == nil && !ptr.Deref(spec.ManualSelector, false) {
		generateSelector(job)
	}
	if job.DeletionTimestamp == nil || len(job.Finalizers) > 0 { // a real server does this on reading it back, if it stays
		inheritLabels(job)
	}
	f.selects(spec.Selector, &spec.Template)
	f.template(templatePath, &spec.Template, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	if old == nil {
		return
	}
	f.immutable(selectorPath, spec.Selector, old.Spec.Selector)
	f.immutable(specPath.Child("completionMode"), spec.CompletionMode, old.Spec.CompletionMode)
	if ptr.Deref(spec.CompletionMode, "") != batchv1.IndexedCompletion {
		f.immutable(specPath.Child("completions"), spec.Completions, old.Spec.Completions)
	}
	now, was := spec.Template, old.Spec.Template
	if ptr.Deref(old.Spec.Suspend, false) && old.Status.Active == 0 { // where its pods will run, and with what, is still open
		now = *now.DeepCopy()
		before := containersOf(&was.Spec)
		for i, c := range containersOf(&now.Spec) {
			if i < len(before) {
				c.Resources = before[i].Resources
			}
		}
		now.ObjectMeta, now.Spec.NodeSelector, now.Spec.Affinity = was.ObjectMeta, was.Spec.NodeSelector, was.Spec.Affinity
		now.Spec.Tolerations, now.Spec.SchedulingGates = was.Spec.Tolerations, was.Spec.SchedulingGates
	}
	f.immutable(templatePath, now, was)
}

func generateSelector(job *batchv1.Job) {
	uid, template := string(job.UID), &job.Spec.Template
	template.Labels = labels.Merge(labels.Set{
		batchv1.ControllerUidLabel: uid, "controller-uid": uid, batchv1.JobNameLabel: job.Name, "job-name": job.Name,
	}, template.Labels)
	orPointer(&job.Spec.Selector, metav1.LabelSelector{})
	job.Spec.Selector.MatchLabels = labels.Merge(labels.Set{batchv1.ControllerUidLabel: uid}, job.Spec.Selector.MatchLabels)
}

func defaultCronJob(c *batchv1.CronJob) {
	orDefault(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	orPointer(&c.Spec.Suspend, false)
	orPointer(&c.Spec.SuccessfulJobsHistoryLimit, 3)
	orPointer(&c.Spec.FailedJobsHistoryLimit, 1)
	defaultPodSpec(&c.Spec.JobTemplate.Spec.Template.Spec)
}

func cronJobRules(_ *Server, f *faults, c, _ *batchv1.CronJob) {
	const longestName = 52 // a Job's name adds 11 characters, and must fit in a label
	if len(c.Name) > longestName {
		f.check(field.NewPath("metadata", "name"), c.Name, "must be no more than 52 characters")
	}
	f.require(c.Spec.Schedule != "", specPath.Child("schedule"))
	f.template(specPath.Child("jobTemplate", "spec", "template"), &c.Spec.JobTemplate.Spec.Template, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
}
