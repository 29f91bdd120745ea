package rollout

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"knative.dev/pkg/kmeta"
)

// canaryLabel is on each canary copy and its pods.
const canaryLabel = "trimtab.dev/canary"

// CanaryName is a copy's name or label value. It has at most 63 characters.
func CanaryName(name string) string {
	if name == "" {
		return "canary"
	}
	return kmeta.ChildName(name, "-canary")
}

// canaryOf returns the copy of one of the candidate's objects.
func (p *pair) canaryOf(a address) *unstructured.Unstructured {
	u := p.withCanaryConfig(a)
	u.SetName(CanaryName(a.name))
	mark(one(u.Object, "metadata"), "labels")
	// A copy must go when the rollout ends, and must not claim the original's DNS names.
	maps.DeleteFunc(one(u.Object, "metadata", "annotations"), func(key string, _ any) bool {
		return key == "trimtab.dev/prune" || strings.HasPrefix(key, "external-dns.")
	})
	spec := one(u.Object, "spec")
	switch a.kind {
	case deploymentKind:
		p.relabel(one(spec, "template", "metadata"), "labels")
		p.relabel(one(spec, "selector"), "matchLabels")
		p.widen(at(spec, "selector", "matchExpressions"))
	case serviceKind:
		p.relabel(spec, "selector")
		makeInternal(spec)
	case autoscalerKind:
		target := one(spec, "scaleTargetRef")
		target["name"] = CanaryName(text(target, "name", ""))
	}
	return u
}

// withCanaryConfig returns one of the candidate's objects, reading the copies of the ConfigMaps and Secrets that differ.
func (p *pair) withCanaryConfig(a address) *unstructured.Unstructured {
	u := p.candidate[a].DeepCopy()
	for _, r := range references(a.namespace, u) {
		if p.copied[r.to] {
			r.in[r.key] = CanaryName(r.to.name)
		}
	}
	return u
}

// mark adds the canary's label to the labels or selector at parent[key].
func mark(parent fields, key string) {
	if labels := one(parent, key); labels != nil {
		labels[canaryLabel] = "true"
	} else if parent != nil {
		parent[key] = fields{canaryLabel: "true"}
	}
}

func (p *pair) relabel(parent fields, key string) {
	labels := one(parent, key)
	for name := range p.relabelled {
		if value, ok := labels[name].(string); ok {
			labels[name] = CanaryName(value)
		}
	}
	mark(parent, key)
}

// widen makes label expressions treat a canary's values as they do the primary's.
func (p *pair) widen(expressions []fields) {
	for _, e := range expressions {
		if values, ok := e["values"].([]any); ok && p.relabelled[text(e, "key", "")] {
			for _, value := range slices.Clone(values) {
				if s, ok := value.(string); ok {
					values = append(values, CanaryName(s))
				}
			}
			e["values"] = values
		}
	}
}

// makeInternal takes from a Service's spec the addresses and ports that only one Service can have.
func makeInternal(spec fields) {
	if text(spec, "clusterIP", "") != "None" {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	for _, key := range []string{
		"type", "externalIPs", "externalTrafficPolicy", "healthCheckNodePort", "allocateLoadBalancerNodePorts",
		"loadBalancerClass", "loadBalancerIP", "loadBalancerSourceRanges",
	} {
		delete(spec, key)
	}
	for _, port := range at(spec, "ports") {
		delete(port, "nodePort")
	}
}

// coverCanary returns a NetworkPolicy that treats a canary's pods as it does the primary's.
func (p *pair) coverCanary(policy *unstructured.Unstructured) *unstructured.Unstructured {
	u := policy.DeepCopy()
	spec := one(u.Object, "spec")
	for _, selector := range slices.Concat(at(spec, "podSelector"), at(spec, "ingress", "from", "podSelector"), at(spec, "egress", "to", "podSelector")) {
		labels := one(selector, "matchLabels")
		for _, key := range slices.Sorted(maps.Keys(p.relabelled)) {
			if value, ok := labels[key]; ok {
				expressions, _ := selector["matchExpressions"].([]any)
				selector["matchExpressions"] = append(expressions, fields{"key": key, "operator": "In", "values": []any{value}})
				delete(labels, key)
			}
		}
		p.widen(at(selector, "matchExpressions"))
	}
	return u
}
