package tree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

const (
	// maxDiagnosed bounds the members of one view whose pods and Events are read.
	maxDiagnosed = 20
	maxCause     = 512
)

var (
	podResource   = corev1.SchemeGroupVersion.WithResource("pods")
	eventResource = corev1.SchemeGroupVersion.WithResource("events")

	// diagnosable are the kinds whose own status does not say why they are not ready.
	diagnosable = map[schema.GroupKind]schema.GroupVersionResource{
		{Group: "apps", Kind: "Deployment"}:  appsv1.SchemeGroupVersion.WithResource("deployments"),
		{Group: "apps", Kind: "ReplicaSet"}:  appsv1.SchemeGroupVersion.WithResource("replicasets"),
		{Group: "apps", Kind: "StatefulSet"}: appsv1.SchemeGroupVersion.WithResource("statefulsets"),
		{Group: "apps", Kind: "DaemonSet"}:   appsv1.SchemeGroupVersion.WithResource("daemonsets"),
		{Group: "batch", Kind: "Job"}:        batchv1.SchemeGroupVersion.WithResource("jobs"),
		{Kind: "Pod"}:                        podResource,
		{Kind: "PersistentVolumeClaim"}:      corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
	}
)

// workload is what is read of any diagnosable kind.
type workload struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

// diagnose gives the unready members in this cluster their cause. What may not be read gives none.
func (w *walk) diagnose(ctx context.Context, nodes []Node) {
	for i := range nodes {
		n := &nodes[i]
		w.diagnose(ctx, n.Members)
		w.diagnose(ctx, n.Bindings)
		resource, ok := diagnosable[schema.GroupKind{Group: n.Group, Kind: n.Kind}]
		if !ok || n.Status == health.Ready || n.remote() || n.Namespace == "" || w.diagnosed == maxDiagnosed {
			continue
		}
		w.diagnosed++
		if obj, err := w.lookUp(ctx, n, resource); err == nil {
			if cause := w.causeOf(ctx, obj); !strings.Contains(n.Message, cause) {
				n.Cause = message.Truncate(cause, maxCause)
			}
		}
	}
}

func (w *walk) causeOf(ctx context.Context, obj *unstructured.Unstructured) string {
	var pods []corev1.Pod
	var parsed workload
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &parsed) // What does not fit gives no cause.
	if i := slices.IndexFunc(parsed.Status.Conditions, func(c condition) bool { return c.Type == "ReplicaFailure" && c.Status == corev1.ConditionTrue }); i >= 0 {
		return phrase(parsed.Status.Conditions[i].Reason, parsed.Status.Conditions[i].Message)
	}
	if obj.GetKind() == "Pod" {
		pods = decodeAll[corev1.Pod]([]*unstructured.Unstructured{obj})
	} else if selector, err := metav1.LabelSelectorAsSelector(parsed.Spec.Selector); err == nil && parsed.Spec.Selector != nil && obj.GetKind() != "PersistentVolumeClaim" {
		found, _ := w.source.fetch(ctx, request{resource: podResource, namespace: obj.GetNamespace(), labels: selector.String()})
		pods = decodeAll[corev1.Pod](found)
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || podCondition(&pod, corev1.PodReady).Status == corev1.ConditionTrue
	})
	// The newest is of the latest template.
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range pods {
		if cause := podCause(&pods[i]); cause != "" {
			return "Pod " + pods[i].Name + ": " + cause
		}
	}
	if len(pods) == 0 {
		return w.lastWarning(ctx, obj.GetNamespace(), obj.GetUID())
	}
	// A failed mount or probe shows only in Events.
	if cause := w.lastWarning(ctx, obj.GetNamespace(), pods[0].UID); cause != "" {
		return "Pod " + pods[0].Name + ": " + cause
	}
	return ""
}

// podCause is empty for a pod whose status shows nothing wrong, such as one that is starting.
func podCause(pod *corev1.Pod) string {
	if c := podCondition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return phrase(c.Reason, c.Message)
	}
	exit := func(t *corev1.ContainerStateTerminated) string {
		return fmt.Sprintf("exited with code %d (%s)", t.ExitCode, cmp.Or(t.Reason, "Error"))
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting, ended, last := c.State.Waiting, c.State.Terminated, c.LastTerminationState.Terminated; {
		case waiting != nil && waiting.Reason == "CrashLoopBackOff" && last != nil:
			return phrase("container "+c.Name, waiting.Reason, exit(last))
		case waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
			return phrase("container "+c.Name, waiting.Reason, waiting.Message)
		case ended != nil && ended.ExitCode != 0:
			return phrase("container "+c.Name, exit(ended))
		}
	}
	return phrase(pod.Status.Reason, pod.Status.Message)
}

func podCondition(pod *corev1.Pod, typ corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == typ }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// lastWarning returns an object's latest Event, if that is a warning. A later normal one means that it has moved on.
func (w *walk) lastWarning(ctx context.Context, namespace string, uid types.UID) string {
	found, _ := w.source.fetch(ctx, request{resource: eventResource, namespace: namespace, fields: "involvedObject.uid=" + string(uid)})
	if len(found) == 0 {
		return ""
	}
	last := slices.MaxFunc(decodeAll[corev1.Event](found), func(a, b corev1.Event) int {
		// Within one second a warning wins, since it sorts after "Normal".
		return cmp.Or(lastSeen(&a).Compare(lastSeen(&b)), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
	if last.Type != corev1.EventTypeWarning {
		return ""
	}
	return phrase(last.Reason, last.Message)
}

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

func phrase(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func decodeAll[T any](objects []*unstructured.Unstructured) []T {
	typed := make([]T, len(objects))
	for i, obj := range objects {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed[i]) // The server has validated it.
	}
	return typed
}
