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
		raise(spec, "replicas", p.canarySize(a))
	case serviceKind:
		p.relabel(spec, "selector")
		makeInternal(spec)
	case autoscalerKind:
		target := one(spec, "scaleTargetRef")
		// It would otherwise shrink a canary that has no requests yet.
		raise(spec, "minReplicas", min(p.canarySize(scaleTarget(a, u)), number(spec, "maxReplicas", 0)))
		target["name"] = CanaryName(text(target, "name", ""))
	}
	return u
}

// canarySize is how many replicas a Deployment's canary needs: as many as the live primary has, so that it can take any
// share of the requests before they move. A primary's autoscaler shrinks it as they leave, so a canary that has no
// autoscaler of its own never shrinks.
func (p *pair) canarySize(primary address) int64 {
	size := p.liveReplicas(primary)
	for a, u := range p.candidate {
		if a.kind == autoscalerKind && scaleTarget(a, u) == primary {
			return size
		}
	}
	primary.name = CanaryName(primary.name)
	return max(size, p.liveReplicas(primary))
}

func (p *pair) liveReplicas(a address) int64 {
	if p.live[a] == nil {
		return 0
	}
	return number(one(p.live[a].Object, "spec"), "replicas", 1)
}

// scaleTarget returns the Deployment that an autoscaler scales, or nothing.
func scaleTarget(a address, autoscaler *unstructured.Unstructured) address {
	target := one(autoscaler.Object, "spec", "scaleTargetRef")
	if text(target, "kind", "") != deploymentKind.Kind {
		return address{}
	}
	return address{deploymentKind, a.namespace, text(target, "name", "")}
}

// raise makes a replica count, whose default is 1, at least n.
func raise(spec fields, key string, n int64) {
	if spec != nil && n > number(spec, key, 1) {
		spec[key] = n
	}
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
