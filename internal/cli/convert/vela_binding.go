package convert

import (
	"cmp"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// instance is a binding to be: one delivery, and the named clusters that get just the same.
type instance struct {
	*delivery
	clusters []string
}

// emitInstances makes the Application run by itself if the workflow deploys it as it is, here. Otherwise it runs
// through bindings only.
func (v *velaApp) emitInstances() {
	v.checkOverlaps()
	v.checkDistantDependencies()
	components := slices.Clone(v.base)
	if len(v.deliveries) == 1 {
		// With one destination, the order of steps has become dependsOn, and apply-object steps are plain components.
		d := v.deliveries[0]
		for _, c := range d.components {
			if i := indexOf(components, c.name); i >= 0 {
				components[i].dependsOn = c.dependsOn
			} else {
				components = append(components, c)
			}
		}
		asItIs := !slices.ContainsFunc(components, func(c component) bool {
			i := indexOf(d.components, c.name)
			return i < 0 || !sameComponent(c, d.components[i])
		})
		if asItIs && d.cluster == localCluster && (d.namespace == "" || d.namespace == v.namespace) {
			v.emitApplication(v.app, components)
			return
		}
	}
	v.app.Spec.BindingsOnly = true
	taken := names{}
	var bindings []*v1alpha1.ApplicationBinding
	for _, i := range v.instances() {
		binding := &v1alpha1.ApplicationBinding{
			ObjectMeta: metav1.ObjectMeta{Name: taken.claim(v.name + "-" + i.hint), Namespace: v.namespace, Labels: v.app.Labels},
			Spec:       v1alpha1.ApplicationBindingSpec{Application: v.name, Namespace: i.namespace, Suspend: v.app.Spec.Suspend},
		}
		for _, want := range i.components {
			var o v1alpha1.Override
			components, o = overrideFor(components, want, i)
			binding.Spec.Overrides = append(binding.Spec.Overrides, o)
		}
		v.place(binding, i)
		bindings = append(bindings, binding)
	}
	v.disableOthers(bindings, components)
	v.emitApplication(v.app, components)
}

func (v *velaApp) instances() []instance {
	var all []instance
	for _, d := range v.deliveries {
		if d.cluster == "" || d.cluster == localCluster {
			all = append(all, instance{delivery: d})
			continue
		}
		i := slices.IndexFunc(all, func(other instance) bool {
			return other.clusters != nil && other.hint == d.hint && other.namespace == d.namespace &&
				slices.EqualFunc(other.components, d.components, sameComponent)
		})
		if i < 0 {
			i, all = len(all), append(all, instance{delivery: d})
		}
		all[i].clusters = append(all[i].clusters, d.cluster)
	}
	return all
}

func (v *velaApp) place(binding *v1alpha1.ApplicationBinding, i instance) {
	if i.cluster == localCluster {
		return
	}
	selector := i.selector
	if i.clusters != nil {
		selector = targetsNamed(i.clusters...)
		i.by.report(Note, "needs a Target in the Application's namespace for each of the clusters %q", i.clusters)
	}
	binding.Spec.Placement = binding.Name
	v.emit(&v1alpha1.Placement{ObjectMeta: binding.ObjectMeta, Spec: v1alpha1.PlacementSpec{TargetSelector: selector, All: true}})
}

// disableOthers leaves out of each binding the components that were not delivered there.
func (v *velaApp) disableOthers(bindings []*v1alpha1.ApplicationBinding, components []component) {
	for _, c := range components {
		deployed := false
		for _, binding := range bindings {
			if slices.ContainsFunc(binding.Spec.Overrides, func(o v1alpha1.Override) bool { return o.Component == c.name }) {
				deployed = true
			} else {
				binding.Spec.Overrides = append(binding.Spec.Overrides, v1alpha1.Override{Component: c.name, Disable: true})
			}
		}
		if !deployed {
			c.at.report(Note, "no step deploys component %q, so no binding runs it", c.name)
		}
	}
	for _, binding := range bindings {
		v.emit(binding)
	}
}

// overrideFor says how to get a wanted component from the Application's. If no override can, the Application gains
// a component for it, which the other bindings disable.
func overrideFor(components []component, want component, in instance) ([]component, v1alpha1.Override) {
	i := indexOf(components, want.name)
	if i < 0 {
		return append(components, want), v1alpha1.Override{Component: want.name, InstanceName: cmp.Or(want.instanceName, want.name)}
	}
	if o, ok := difference(components[i], want); ok {
		return components, o
	}
	taken := names{}
	for _, c := range slices.Concat(components, in.components) {
		taken[c.name] = true
	}
	variant := want
	variant.name, variant.instanceName = taken.claim(want.name+"-"+in.hint), ""
	in.by.report(Note, "no override can say what %q makes of component %q, so there it is the separate component %q", in.hint, want.name, variant.name)
	for _, other := range in.components {
		if slices.Contains(other.dependsOn, want.name) {
			other.at.report(Lost, "component %q does not wait for %q, which stands in for %q", other.name, variant.name, want.name)
		}
	}
	return append(components, variant), v1alpha1.Override{Component: variant.name, InstanceName: cmp.Or(want.instanceName, want.name)}
}

// difference fails where an override cannot say it: another type, a null, or traits in another order.
func difference(base, want component) (v1alpha1.Override, bool) {
	properties, ok := changes(base.properties, want.properties)
	o := v1alpha1.Override{Component: base.name, InstanceName: cmp.Or(want.instanceName, want.name), Properties: raw(properties)}
	ok = ok && base.typ == want.typ && reflect.DeepEqual(base.propertiesFrom, want.propertiesFrom)
	rest := want.traits
	for _, t := range base.traits {
		var change v1alpha1.TraitOverride
		if len(rest) > 0 && rest[0].typ == t.typ {
			values, sayable := changes(t.properties, rest[0].properties)
			change.Properties, ok, rest = raw(values), ok && sayable, rest[1:]
		} else {
			change.Disable = true
		}
		if change.Disable || change.Properties != nil {
			change.Type = t.typ
			o.Traits, ok = append(o.Traits, change), ok && countTraits(base.traits, t.typ) == 1
		}
	}
	for _, t := range rest {
		_, sayable := changes(nil, t.properties)
		ok = ok && sayable && countTraits(base.traits, t.typ) == 0 && countTraits(rest, t.typ) == 1
		o.Traits = append(o.Traits, v1alpha1.TraitOverride{Trait: v1alpha1.Trait{Type: t.typ, Properties: raw(t.properties)}})
	}
	return o, ok
}

func countTraits(traits []trait, typ string) int {
	count := 0
	for _, t := range traits {
		if t.typ == typ {
			count++
		}
	}
	return count
}

// changes returns the merge patch from base to want. It fails if want has a new null, which in a patch removes a key.
func changes(base, want map[string]any) (patch map[string]any, ok bool) {
	patch, ok = map[string]any{}, true
	for key := range base {
		if _, kept := want[key]; !kept {
			patch[key] = nil
		}
	}
	for key, value := range want {
		before, had := base[key]
		if had && reflect.DeepEqual(before, value) {
			continue
		}
		ok = ok && value != nil
		if after, isMap := value.(map[string]any); isMap {
			inner, _ := before.(map[string]any)
			var sayable bool
			value, sayable = changes(inner, after)
			ok = ok && sayable
		}
		patch[key] = value
	}
	return patch, ok
}
