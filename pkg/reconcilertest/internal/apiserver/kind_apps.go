package apiserver

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const defaultHistoryLimit = 10

var selectorPath, templatePath = specPath.Child("selector"), specPath.Child("template")

func (f *faults) template(path *field.Path, t *corev1.PodTemplateSpec, restart ...corev1.RestartPolicy) {
	f.add(metavalidation.ValidateLabels(t.Labels, path.Child("labels"))...)
	f.add(validation.ValidateAnnotations(t.Annotations, path.Child("annotations"))...)
	f.podSpec(path.Child("spec"), &t.Spec)
	oneOf(f, path.Child("spec", "restartPolicy"), t.Spec.RestartPolicy, restart...)
}

func (f *faults) selects(selector *metav1.LabelSelector, t *corev1.PodTemplateSpec) {
	switch parsed, err := metav1.LabelSelectorAsSelector(selector); {
	case selector == nil:
		f.require(false, selectorPath)
	case err != nil || parsed.Empty():
		f.check(selectorPath, selector, "must be a valid selector that is not empty")
	case !parsed.Matches(labels.Set(t.Labels)):
		f.check(templatePath.Child("metadata", "labels"), t.Labels, "`selector` does not match template `labels`")
	}
}

// workload checks what the four kinds that keep pods running have in common.
func (f *faults) workload(replicas *int32, selector *metav1.LabelSelector, t *corev1.PodTemplateSpec) {
	if replicas != nil {
		f.add(validation.ValidateNonnegativeField(int64(*replicas), specPath.Child("replicas"))...)
	}
	f.selects(selector, t)
	f.template(templatePath, t, corev1.RestartPolicyAlways)
}

// replicaCounts checks the arithmetic of a workload's status.
func (f *faults) replicaCounts(replicas, updated, ready, available int32) {
	path := field.NewPath("status")
	if updated > replicas {
		f.check(path.Child("updatedReplicas"), updated, "cannot be greater than status.replicas")
	}
	if ready > replicas {
		f.check(path.Child("readyReplicas"), ready, "cannot be greater than status.replicas")
	}
	if available > ready {
		f.check(path.Child("availableReplicas"), available, "cannot be greater than readyReplicas")
	}
}

func defaultDeployment(d *appsv1.Deployment) {
	orPointer(&d.Spec.Replicas, 1)
	orPointer(&d.Spec.RevisionHistoryLimit, defaultHistoryLimit)
	orPointer(&d.Spec.ProgressDeadlineSeconds, 600)
	strategy := &d.Spec.Strategy
	if orDefault(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType); strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		orPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		orPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	defaultPodSpec(&d.Spec.Template.Spec)
}

func deploymentRules(_ *Server, f *faults, d, old *appsv1.Deployment) {
	f.workload(d.Spec.Replicas, d.Spec.Selector, &d.Spec.Template)
	f.forbid(d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && d.Spec.Strategy.RollingUpdate != nil,
		specPath.Child("strategy", "rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'")
	if old == nil {
		return
	}
	f.immutable(selectorPath, d.Spec.Selector, old.Spec.Selector)
	if !equality.Semantic.DeepEqual(d.Status, old.Status) {
		f.replicaCounts(d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.ReadyReplicas, d.Status.AvailableReplicas)
	}
}

func defaultReplicaSet(r *appsv1.ReplicaSet) {
	orPointer(&r.Spec.Replicas, 1)
	defaultPodSpec(&r.Spec.Template.Spec)
}

func replicaSetRules(_ *Server, f *faults, r, old *appsv1.ReplicaSet) {
	f.workload(r.Spec.Replicas, r.Spec.Selector, &r.Spec.Template)
	if old == nil {
		return
	}
	f.immutable(selectorPath, r.Spec.Selector, old.Spec.Selector)
	if !equality.Semantic.DeepEqual(r.Status, old.Status) {
		f.replicaCounts(r.Status.Replicas, 0, r.Status.ReadyReplicas, r.Status.AvailableReplicas)
	}
}

func defaultDaemonSet(d *appsv1.DaemonSet) {
	orPointer(&d.Spec.RevisionHistoryLimit, defaultHistoryLimit)
	strategy := &d.Spec.UpdateStrategy
	if orDefault(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType); strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		orPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		orPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	if !metav1.HasAnnotation(d.ObjectMeta, appsv1.DeprecatedTemplateGeneration) {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, "0")
	}
	defaultPodSpec(&d.Spec.Template.Spec)
}

func daemonSetRules(_ *Server, f *faults, d, old *appsv1.DaemonSet) {
	f.workload(nil, d.Spec.Selector, &d.Spec.Template)
	generation, _ := strconv.Atoi(d.Annotations[appsv1.DeprecatedTemplateGeneration])
	if old != nil {
		f.immutable(selectorPath, d.Spec.Selector, old.Spec.Selector)
		generation, _ = strconv.Atoi(old.Annotations[appsv1.DeprecatedTemplateGeneration])
		if !equality.Semantic.DeepEqual(d.Spec.Template, old.Spec.Template) {
			generation++
		}
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(max(generation, 1)))
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	orPointer(&s.Spec.Replicas, 1)
	orPointer(&s.Spec.RevisionHistoryLimit, defaultHistoryLimit)
	orDefault(&s.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &s.Spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		orPointer(&strategy.RollingUpdate.Partition, 0)
	}
	orPointer(&s.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	orDefault(&s.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	orDefault(&s.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range s.Spec.VolumeClaimTemplates {
		defaultClaim(&s.Spec.VolumeClaimTemplates[i])
	}
	defaultPodSpec(&s.Spec.Template.Spec)
}

func statefulSetRules(_ *Server, f *faults, s, old *appsv1.StatefulSet) {
	// Each claim template is a volume of the pods, in place of any other of its name.
	template := s.Spec.Template
	template.Spec.Volumes = slices.Clone(template.Spec.Volumes)
	for _, claim := range s.Spec.VolumeClaimTemplates {
		if !slices.ContainsFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }) {
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: claim.Name})
		}
	}
	f.workload(s.Spec.Replicas, s.Spec.Selector, &template)
	if old == nil {
		return
	}
	fixed := func(spec appsv1.StatefulSetSpec) []any {
		return []any{spec.Selector, spec.ServiceName, spec.VolumeClaimTemplates, spec.PodManagementPolicy}
	}
	f.forbid(!equality.Semantic.DeepEqual(fixed(s.Spec), fixed(old.Spec)), specPath,
		"updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
			"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	if !equality.Semantic.DeepEqual(s.Status, old.Status) {
		f.replicaCounts(s.Status.Replicas, s.Status.UpdatedReplicas, s.Status.ReadyReplicas, s.Status.AvailableReplicas)
	}
}
