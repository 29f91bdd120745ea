package convert

import "slices"

// wait is a step that starts when what others delivered is healthy.
type wait struct {
	step          node
	first, second []delivery
}

// unwatched reports whether the step ends without waiting for health. To wait could block for good: a claim may be
// bound only once its pod exists.
func (d delivery) unwatched() bool { return dig(d.by.value, "type") == "apply-object" }

// keepOrder turns a wait into dependsOn, which orders the components of one instance and nothing across instances.
func (v *velaApp) keepOrder(w wait) {
	if len(w.first) == 0 {
		return
	}
	if len(v.deliveries) > 1 {
		w.step.report(Lost, "step %q no longer waits for earlier steps to be healthy: to keep an order, pin its binding and use `trimtab promote`",
			w.step.get("name").text())
		return
	}
	// A component that is delivered twice must not wait for what waits for it.
	components := v.deliveries[0].components
	for _, second := range w.second {
		for _, c := range second.components {
			at := indexOf(components, c.name)
			for _, first := range w.first {
				for _, needed := range first.components {
					if !dependsOn(components, needed.name, c.name, map[string]bool{}) {
						components[at].dependsOn = with(components[at].dependsOn, needed.name)
					}
				}
			}
		}
	}
}

// checkDistantDependencies finds the components that wait for one that runs only at another destination.
func (v *velaApp) checkDistantDependencies() {
	for _, d := range v.deliveries {
		for _, c := range d.components {
			for _, needed := range c.dependsOn {
				runs := func(there *delivery) bool { return indexOf(there.components, needed) >= 0 }
				if !runs(d) && slices.ContainsFunc(v.deliveries, runs) {
					c.at.report(Lost, "at %q, component %q does not wait for %q, which runs elsewhere", d.hint, c.name, needed)
				}
			}
		}
	}
}

// dependsOn reports whether one component is the other, or waits for it through any others.
func dependsOn(components []component, name, other string, seen map[string]bool) bool {
	i := indexOf(components, name)
	if name == other || i < 0 || seen[name] {
		return name == other
	}
	seen[name] = true
	return slices.ContainsFunc(components[i].dependsOn, func(next string) bool { return dependsOn(components, next, other, seen) })
}
