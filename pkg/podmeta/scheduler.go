package podmeta

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var programLabels = []string{"app", "k8s-app", "app.kubernetes.io/name", "app.kubernetes.io/part-of"}

// runsScheduler reports whether a pod belongs to the named scheduler. Nothing could schedule such a pod while that
// scheduler is down. Kubernetes does not mark them, so this goes by how schedulers are commonly named and installed.
func runsScheduler(pod *corev1.Pod, scheduler string) bool {
	program := strings.TrimSuffix(scheduler, "-scheduler") + "-scheduler"
	if name := cmp.Or(pod.Name, pod.GenerateName); name == program || strings.HasPrefix(name, program+"-") {
		return true
	}
	for _, key := range programLabels {
		if value := pod.Labels[key]; value != "" && (value == scheduler || value == program) {
			return true
		}
	}
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(slices.Concat(c.Command, c.Args), "--scheduler-name="+scheduler)
	})
}
