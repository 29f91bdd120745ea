package rollout

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// The Gateway API's limits on one rule.
const (
	maxBackends = 16
	maxWeight   = 1_000_000
)

// IsRoute reports whether a kind is HTTPRoute.
func IsRoute(kind schema.GroupKind) bool { return kind == routeKind }

// Unrouted says why a live HTTPRoute is not in force, or nothing. Each parent that reports on it must have accepted its
// present generation. A rollback does not wait for the backends to resolve, or a broken route could never lose its canary.
func Unrouted(route *unstructured.Unstructured, rollingBack bool) string {
	for _, c := range parentConditions(route, "Accepted") {
		if text(c, "status", "") != "True" || number(c, "observedGeneration", route.GetGeneration()) < route.GetGeneration() {
			return "its gateway has not accepted it yet"
		}
	}
	if rollingBack {
		return ""
	}
	return Broken(route)
}

// Broken says why a gateway refuses a live HTTPRoute or cannot resolve one of its backends, or nothing.
func Broken(route *unstructured.Unstructured) string {
	for _, name := range []string{"Accepted", "ResolvedRefs"} {
		for _, c := range parentConditions(route, name) {
			if text(c, "status", "") == "False" {
				return strings.TrimRight(name+" is False: "+text(c, "reason", "")+": "+text(c, "message", ""), ": ")
			}
		}
	}
	return ""
}

// parentConditions returns the conditions of a type from the parents that the route names. A gateway may leave its entry
// behind when the route stops naming it.
func parentConditions(route *unstructured.Unstructured, name string) (all []fields) {
	for _, parent := range at(route.Object, "status", "parents") {
		if slices.ContainsFunc(at(route.Object, "spec", "parentRefs"), func(ref fields) bool {
			return parentOf(route, ref) == parentOf(route, one(parent, "parentRef"))
		}) {
			all = append(all, at(parent, "conditions")...)
		}
	}
	return slices.DeleteFunc(all, func(c fields) bool { return text(c, "type", "") != name })
}

func parentOf(route *unstructured.Unstructured, ref fields) [3]string {
	return [3]string{text(ref, "namespace", route.GetNamespace()), text(ref, "name", ""), text(ref, "sectionName", "")}
}

// split returns a route that sends weight percent of each copied Service's requests to its copy. Other backends keep
// their share, and other rules stay as they are.
func (p *pair) split(a address, route *unstructured.Unstructured, weight int64) (*unstructured.Unstructured, error) {
	u := route.DeepCopy()
	for i, rule := range at(u.Object, "spec", "rules") {
		refs := at(rule, "backendRefs")
		if !slices.ContainsFunc(refs, func(ref fields) bool { return p.copied[backendOf(a, ref)] }) {
			continue
		}
		// Beside other backends, weights are scaled only if they cannot be divided as they are.
		heaviest, exact := int64(1), len(refs) > 1
		for _, ref := range refs {
			heaviest = max(heaviest, number(ref, "weight", 1))
			exact = exact && (!p.copied[backendOf(a, ref)] || number(ref, "weight", 1)*weight%100 == 0)
		}
		share := func(ref fields, percent int64) int64 {
			n := number(ref, "weight", 1) * percent
			if exact {
				return n / 100
			}
			if n > 0 && heaviest*100 > maxWeight {
				return max(1, n*(maxWeight/100)/heaviest)
			}
			return n
		}
		var backends []any
		for _, ref := range refs {
			backends = append(backends, ref)
			service := backendOf(a, ref)
			if !p.copied[service] {
				ref["weight"] = share(ref, 100)
				continue
			}
			canary := runtime.DeepCopyJSON(ref)
			canary["name"], canary["port"], canary["weight"] = CanaryName(service.name), p.canaryPort(a, ref), share(ref, weight)
			ref["weight"] = share(ref, 100-weight)
			backends = append(backends, canary)
		}
		if len(backends) > maxBackends {
			return nil, render.Errorf(reasonCannotSplit, "rule %d of HTTPRoute %s would have %d backends with its canaries, and may have %d",
				i+1, a.name, len(backends), maxBackends)
		}
		rule["backendRefs"] = backends
	}
	return u, nil
}

// backendOf returns the Service that a backendRef of a route names, or nothing.
func backendOf(route address, ref fields) address {
	if text(ref, "group", "") != "" || text(ref, "kind", serviceKind.Kind) != serviceKind.Kind {
		return address{}
	}
	return address{serviceKind, text(ref, "namespace", route.namespace), text(ref, "name", "")}
}

// canaryPort returns the port of a backendRef, or the one that takes its place if the candidate's Service lacks it.
func (p *pair) canaryPort(route address, ref fields) int64 {
	service, port := backendOf(route, ref), number(ref, "port", 0)
	ports := at(p.candidate[service].Object, "spec", "ports")
	if len(ports) == 0 || slices.ContainsFunc(ports, func(f fields) bool { return number(f, "port", 0) == port }) {
		return port
	}
	if next := p.candidate[route]; next != nil {
		for _, other := range at(next.Object, "spec", "rules", "backendRefs") {
			if backendOf(route, other) == service {
				return number(other, "port", port)
			}
		}
	}
	return number(ports[0], "port", port)
}
