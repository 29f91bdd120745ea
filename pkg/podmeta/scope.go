package podmeta

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// skip returns why the policy does not cover the pod, or "".
func (p *Policy) skip(in Input) string {
	if p.Mode() == ModeOff {
		return "the mode is off"
	}
	if in.Pod == nil {
		return "there is no pod"
	}
	if _, mirror := in.lookup(&in.Pod.ObjectMeta, mirrorKey); mirror {
		return "the pod is a mirror pod"
	}
	if names := p.settings.SchedulerNames; len(names) > 0 && !slices.Contains(names, schedulerOf(in.Pod)) {
		return fmt.Sprintf("scheduler %q is not in schedulerNames", schedulerOf(in.Pod))
	}
	if why := p.skipNamespace(in.namespace(), in.NamespaceMeta); why != "" {
		return fmt.Sprintf("namespace %q %s", in.namespace(), why)
	}
	return ""
}

func (p *Policy) skipNamespace(name string, meta *metav1.ObjectMeta) string {
	s := &p.settings
	switch {
	case (name == metav1.NamespaceSystem || name == p.systemNamespace) && !slices.Contains(s.IncludeNamespaces, name):
		return "is excluded unless includeNamespaces names it in full"
	case matchesAny(s.ExcludeNamespaces, name):
		return "matches excludeNamespaces"
	case len(s.IncludeNamespaces) > 0 && !matchesAny(s.IncludeNamespaces, name):
		return "does not match includeNamespaces"
	case name == "" || (meta == nil && p.NeedsNamespace()):
		return "is not known"
	case p.exclude != nil && p.exclude.Matches(labels.Set(meta.Labels)):
		return "matches excludeNamespaceSelector"
	case p.include != nil && !p.include.Matches(labels.Set(meta.Labels)):
		return "does not match includeNamespaceSelector"
	}
	return ""
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // Parse admits only sound patterns
		return matched
	})
}

func schedulerOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
}
