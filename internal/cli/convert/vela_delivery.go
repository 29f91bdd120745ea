package convert

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// localCluster is KubeVela's name for the cluster that it runs in.
const localCluster = "local"

// destination is a namespace of one cluster or, if cluster is empty, of the remote clusters that selector picks.
type destination struct {
	// hint is what the binding is named after.
	hint      string
	cluster   string
	selector  *v1alpha1.Selector
	namespace string
}

// delivery is components as they are at a destination.
type delivery struct {
	destination
	components []component
	by         node
}

func here() []destination { return []destination{{hint: localCluster, cluster: localCluster}} }

func (d destination) inClusters(clusters ...string) []destination {
	var out []destination
	for _, cluster := range clusters {
		one := d
		if one.cluster = cmp.Or(cluster, localCluster); one.cluster == localCluster && len(clusters) > 1 {
			one.hint += "-" + localCluster
		}
		out = append(out, one)
	}
	return out
}

func (d destination) inSelected(labels node) []destination {
	if d.selector = checked(matching(labels.textMap()), labels); d.selector != nil {
		labels.report(Note, "selects Targets, so give them these labels; the local cluster is never selected")
		return []destination{d}
	}
	// No labels select every cluster, the local one included.
	return []destination{{hint: d.hint + "-" + localCluster, cluster: localCluster, namespace: d.namespace}, d}
}

func (v *velaApp) sameNamespace(a, b destination) bool {
	return cmp.Or(a.namespace, v.namespace, "default") == cmp.Or(b.namespace, v.namespace, "default")
}

// deliver records what a step deploys. As in KubeVela, a component replaces an earlier one of its name.
func (v *velaApp) deliver(by node, to []destination, components []component) []delivery {
	var delivered []delivery
	for _, d := range to {
		i := slices.IndexFunc(v.deliveries, func(other *delivery) bool {
			return other.cluster == d.cluster && reflect.DeepEqual(other.selector, d.selector) && v.sameNamespace(other.destination, d)
		})
		if i < 0 {
			i, v.deliveries = len(v.deliveries), append(v.deliveries, &delivery{destination: d, by: by})
		}
		there := v.deliveries[i]
		for _, c := range components {
			at := indexOf(there.components, c.name)
			if at < 0 {
				there.components = append(there.components, c)
				continue
			}
			if !sameComponent(there.components[at], c) {
				by.report(Lost, "deploys component %q over an earlier step's version of it, and only the last version is kept", c.name)
			}
			there.components[at] = c
		}
		delivered = append(delivered, delivery{d, components, by})
	}
	return delivered
}

// checkOverlaps warns of selectors that may pick a cluster where another binding makes the same objects.
func (v *velaApp) checkOverlaps() {
	for i, a := range v.deliveries {
		for _, b := range v.deliveries[:i] {
			shared := func(c component) bool { return indexOf(b.components, c.name) >= 0 }
			if !mayOverlap(a.destination, b.destination) || !v.sameNamespace(a.destination, b.destination) || !slices.ContainsFunc(a.components, shared) {
				continue
			}
			severity := Note
			if a.cluster == "" && a.selector == nil || b.cluster == "" && b.selector == nil {
				severity = Lost
			}
			a.by.report(severity, "a Target that both %q and %q pick gets the same objects from two bindings, of which only the first can own them", b.hint, a.hint)
		}
	}
}

func mayOverlap(a, b destination) bool {
	if a.cluster == localCluster || b.cluster == localCluster || a.cluster != "" && b.cluster != "" {
		return false
	}
	if a.selector != nil && b.selector != nil {
		for key, value := range a.selector.MatchLabels {
			if other, ok := b.selector.MatchLabels[key]; ok && other != value {
				return false
			}
		}
	}
	return true
}

func sameComponent(a, b component) bool {
	return a.name == b.name && a.typ == b.typ && sameValues(a.properties, b.properties) &&
		a.instanceName == b.instanceName && reflect.DeepEqual(a.propertiesFrom, b.propertiesFrom) &&
		slices.EqualFunc(a.traits, b.traits, func(a, b trait) bool { return a.typ == b.typ && sameValues(a.properties, b.properties) })
}

func sameValues(a, b map[string]any) bool { return maps.EqualFunc(a, b, reflect.DeepEqual) }
