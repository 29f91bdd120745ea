package lint

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// matching returns the objects, of any kind, that are in the Application's
// reach and match its selector. self is the Application's own document.
func (in *input) matching(app *application, selector labels.Selector, self int) []*object {
	candidates := in.objects
	for key, value := range app.Spec.Selector.MatchLabels {
		if labelled := in.byLabel[label{key, value}]; len(labelled) < len(candidates) {
			candidates = labelled
		}
	}
	var found []*object
	for _, o := range candidates {
		if o.index != self && app.reaches(o) && selector.Matches(o.labels) {
			found = append(found, o)
		}
	}
	return found
}

// reaches takes a namespace that is not written to be the right one, as it is
// chosen when the files are applied.
func (a *application) reaches(o *object) bool {
	if !o.kind.Namespaced {
		return a.sig() || a.Spec.ClusterScoped
	}
	own := a.Metadata.Namespace
	return own == "" || o.namespace == "" || o.namespace == own || slices.Contains(a.Spec.Namespaces, o.namespace)
}

func (c *checker) checkMatches(app *application, listed map[schema.GroupKind]bool, matches []*object) {
	// Leaving a kind out is the very purpose of a Trimtab Application's list.
	if !app.sig() && len(app.Spec.Kinds) > 0 {
		matches = slices.DeleteFunc(matches, func(o *object) bool { return !listed[o.kind.GroupKind] })
	}
	if len(matches) == 0 {
		c.add(path{"spec", "selector"}, SelectorMatchesNothing, Warning,
			"no object in the input that could be a member has the labels %.400s", metav1.FormatLabelSelector(app.Spec.Selector))
	}
	if !app.sig() {
		return
	}
	reported := map[schema.GroupKind]bool{}
	for _, o := range matches {
		kind := o.kind.GroupKind
		if listed[kind] || reported[kind] || o.derived || !o.kind.Namespaced {
			continue
		}
		reported[kind] = true
		c.add(path{"spec", "componentKinds"}, KindNotListed, Warning,
			"%.80s %.253q (%s:%d) matches the selector, but is left out; add {group: %.253q, kind: %.80s}",
			kind.Kind, o.document.Unstructured().GetName(), o.document.File, o.document.Line, kind.Group, kind.Kind)
	}
}
