package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// dependsOnPrefix begins a label that names a component which an object depends on, by that component's
// [render.LabelComponent]. The objects carry the order themselves since the spec no longer does when they are removed.
// Unlike an annotation, a label leaves a Deployment's generation alone.
const dependsOnPrefix = "depends-on.trimtab.dev/"

// LabelDependencies records each component's dependencies on its manifests, for the order of their removal. The
// components come each after those that it depends on.
func LabelDependencies(components []render.Component) {
	// A component with no objects stands for its own dependencies.
	standsFor := map[string]sets.Set[string]{}
	for _, c := range components {
		dependencies, own := sets.New[string](), sets.New[string]()
		for _, name := range c.DependsOn {
			dependencies = dependencies.Union(standsFor[name])
		}
		for _, o := range c.Objects {
			if name := componentOf(o.Manifest); name != "" {
				own.Insert(name)
			}
			for name := range dependencies {
				// The renderer has checked that the labels are a map.
				_ = unstructured.SetNestedField(o.Manifest.Object, "true", "metadata", "labels", dependsOnPrefix+name)
			}
		}
		standsFor[c.Request.Name] = own
		if len(c.Objects) == 0 {
			standsFor[c.Request.Name] = dependencies
		}
	}
}

func componentOf(u *unstructured.Unstructured) string {
	name, _, _ := unstructured.NestedString(u.Object, "metadata", "labels", render.LabelComponent)
	return name
}

// withRemovals adds a step for each leftover.
func (s State) withRemovals(p Plan) Plan {
	if len(s.Leftovers) == 0 {
		return p
	}
	successors := s.successors()
	handedOver := s.handOver(p, successors)
	// A component that is held may be replacing a leftover.
	keep := p.Wait()
	if keep == nil {
		keep = s.awaitSuccessors(successors)
	}
	var next []*Object
	if keep == nil {
		next = s.nextToGo()
	}
	var deleting *Wait
	if len(next) > 0 {
		deleting = awaitDeletion(next)
	}
	for _, o := range s.Leftovers {
		step := Step{Object: o, Action: Hold, Wait: keep}
		switch {
		case o.Retained:
			step.Action, step.Wait = Retain, nil
		case o.Blocked != nil && !terminating(o):
			step.Wait = cmp.Or(keep, o.Blocked)
		case terminating(o) || slices.Contains(next, o) || slices.Contains(handedOver, o):
			step.Action, step.Wait = Prune, nil
			if keep == nil && terminating(o) {
				step.Wait = awaitDeletion([]*Object{o})
			}
		case keep == nil:
			step.Wait = deleting
		}
		p = append(p, step)
	}
	return p
}

func terminating(o *Object) bool { return o.Live.GetDeletionTimestamp() != nil }

// nextToGo returns the leftovers on which no other depends.
func (s State) nextToGo() []*Object {
	going := slices.DeleteFunc(slices.Clone(s.Leftovers), func(o *Object) bool { return o.Retained })
	needed := sets.New[string]()
	for _, o := range going {
		for key := range o.Live.GetLabels() {
			if key != dependsOnPrefix+componentOf(o.Content()) {
				needed.Insert(key)
			}
		}
	}
	next := slices.DeleteFunc(slices.Clone(going), func(o *Object) bool { return needed.Has(dependsOnPrefix + componentOf(o.Content())) })
	if len(next) == 0 {
		// Objects of different revisions can form a cycle, which has no order.
		return going
	}
	return next
}

// awaitDeletion names one of the objects, if possible one that hangs.
func awaitDeletion(objects []*Object) *Wait {
	o := objects[max(0, slices.IndexFunc(objects, terminating))]
	if o.Blocked != nil && !terminating(o) {
		return o.Blocked
	}
	if finalizers := o.Live.GetFinalizers(); terminating(o) && len(finalizers) > 0 {
		return waitf(ReasonDeleting, "waiting for %s to be deleted: it has the finalizers %v", o.Ref, finalizers)
	}
	return waitf(ReasonDeleting, "waiting for %s to be deleted", o.Ref)
}
