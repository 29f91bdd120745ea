package rollout

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// pair is two revisions, and what it takes to run them side by side. Only the canaries' size depends on anything else, so
// the copies stay the same through every stage.
type pair struct {
	stable, candidate, live objects
	// copied are the candidate's objects that get a canary copy.
	copied map[address]bool
	// relabelled are the keys of the pod labels whose values differ in a canary.
	relabelled map[string]bool
}

func newPair(stable, candidate []render.Component, live []*unstructured.Unstructured) *pair {
	p := &pair{stable: index(stable), candidate: index(candidate), live: objects{}, copied: map[address]bool{}, relabelled: map[string]bool{}}
	for _, u := range live {
		p.live[address{u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName()}] = u
	}
	for a := range p.candidate {
		if p.runsTwice(a) && p.needsCanary(a) {
			p.copied[a] = true
		}
	}
	p.copyServices()
	for a, u := range p.candidate {
		if a.kind == autoscalerKind && p.copied[scaleTarget(a, u)] {
			p.copied[a] = true
		}
		if a.kind != deploymentKind || !p.copied[a] && p.stable[a] != nil {
			continue
		}
		for _, r := range references(a.namespace, u) {
			if p.changed(r.to) {
				p.copied[r.to] = true
			}
		}
	}
	p.chooseLabels()
	return p
}

// runsTwice reports whether a is a Deployment that allows two versions of its pods at once.
func (p *pair) runsTwice(a address) bool {
	return a.kind == deploymentKind && text(one(p.candidate[a].Object, "spec", "strategy"), "type", "") != "Recreate"
}

// changed reports whether both revisions have an object, and differ in more than its metadata.
func (p *pair) changed(a address) bool {
	if p.stable[a] == nil || p.candidate[a] == nil {
		return false
	}
	before, after := maps.Clone(p.stable[a].Object), maps.Clone(p.candidate[a].Object)
	delete(before, "metadata")
	delete(after, "metadata")
	return !reflect.DeepEqual(before, after)
}

func (p *pair) needsCanary(a address) bool {
	if p.stable[a] == nil {
		return len(p.stable.servicesOf(a.namespace, p.candidate[a])) > 0
	}
	return p.changed(a) || p.readsChanged(a) || slices.ContainsFunc(p.candidate.servicesOf(a.namespace, p.candidate[a]), p.changed)
}

func (p *pair) readsChanged(a address) bool {
	return slices.ContainsFunc(references(a.namespace, p.candidate[a]), func(r reference) bool { return p.changed(r.to) })
}

// servicesOf returns the Services that select a workload's pods.
func (o objects) servicesOf(namespace string, workload *unstructured.Unstructured) []address {
	var all []address
	for a, u := range o {
		if a.kind == serviceKind && a.namespace == namespace && selects(one(u.Object, "spec", "selector"), workload) {
			all = append(all, a)
		}
	}
	return all
}

// copyServices adds the Services of each copied Deployment, and the other Deployments behind those.
func (p *pair) copyServices() {
	for before := 0; before != len(p.copied); {
		before = len(p.copied)
		for a, u := range p.candidate {
			if !p.runsTwice(a) {
				continue
			}
			services := p.candidate.servicesOf(a.namespace, u)
			if p.copied[a] || slices.ContainsFunc(services, func(s address) bool { return p.copied[s] }) {
				p.copied[a] = true
				for _, s := range services {
					p.copied[s] = true
				}
			}
		}
	}
}

// chooseLabels picks a key of each selector that would otherwise match a canary's pods. The primary is left as it is,
// since a new label would restart its pods. Few keys are picked, so that other selectors go on matching both.
func (p *pair) chooseLabels() {
	var selectors [][]string
	for _, revision := range []objects{p.stable, p.candidate} {
		for a, u := range revision {
			var selector fields
			switch a.kind {
			case serviceKind:
				selector = one(u.Object, "spec", "selector")
			case deploymentKind:
				selector = one(u.Object, "spec", "selector", "matchLabels")
			}
			for c := range p.copied {
				if c.kind == deploymentKind && c.namespace == a.namespace && selects(selector, p.candidate[c]) {
					selectors = append(selectors, slices.Sorted(maps.Keys(selector)))
				}
			}
		}
	}
	slices.SortFunc(selectors, func(a, b []string) int {
		if len(a) != len(b) {
			return len(a) - len(b)
		}
		return slices.Compare(a, b)
	})
	for _, keys := range selectors {
		if !slices.ContainsFunc(keys, func(key string) bool { return p.relabelled[key] }) {
			p.relabelled[keys[max(0, slices.Index(keys, render.LabelComponent))]] = true
		}
	}
}

// early reports whether an object that only the candidate has can be made beside the stable revision. What would let
// requests in, or would run on the stable revision's configuration, waits for the promotion.
func (p *pair) early(a address) bool {
	switch {
	case p.stable[a] != nil, a.kind == ingressKind, a.kind.Group == gatewayGroup && strings.HasSuffix(a.kind.Kind, "Route"):
		return false
	case p.copied[a]:
		return a.kind == serviceKind
	case len(p.stable.servicesOf(a.namespace, p.candidate[a])) > 0:
		return false
	}
	return a.kind == deploymentKind || !p.readsChanged(a)
}
