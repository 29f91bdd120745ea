package podmeta

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Changes are additions to a pod.
type Changes struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	// SchedulerName replaces the default scheduler, if it is not empty.
	SchedulerName string `json:"schedulerName,omitempty"`
}

// Empty reports whether there is nothing to write.
func (c Changes) Empty() bool {
	return len(c.Annotations) == 0 && len(c.Labels) == 0 && c.SchedulerName == ""
}

// Apply makes the changes to the pod that they were planned for.
func (c Changes) Apply(pod *corev1.Pod) {
	pod.Annotations = added(pod.Annotations, c.Annotations)
	pod.Labels = added(pod.Labels, c.Labels)
	if c.SchedulerName != "" {
		pod.Spec.SchedulerName = c.SchedulerName
	}
}

func added(to, from map[string]string) map[string]string {
	if to == nil {
		return maps.Clone(from)
	}
	maps.Copy(to, from)
	return to
}
