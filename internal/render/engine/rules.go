package engine

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// applies enforces appliesToWorkloads.
func (r *rendering) applies(trait render.Definition) error {
	if len(trait.AppliesToWorkloads) == 0 {
		return nil
	}
	names := []string{r.request.Component.Definition.Name}
	if workload := r.workload(); workload != nil {
		names = append(names, workload.resources()...)
	}
	if matches(trait.AppliesToWorkloads, names) {
		return nil
	}
	return render.Errorf(render.TraitNotAllowed, "applies to %s, not to %s",
		strings.Join(trait.AppliesToWorkloads, ", "), strings.Join(names[:min(2, len(names))], " or "))
}

// conflicts enforces conflictsWith, whichever of two traits declares it.
func (r *rendering) conflicts() error {
	for i, trait := range r.request.Traits {
		for j, other := range r.request.Traits {
			if i == j || len(trait.Definition.ConflictsWith) == 0 {
				continue
			}
			names := []string{other.Definition.Name}
			for _, d := range r.drafts {
				if d.source == j+1 {
					// With no group, a resource would be taken for a trait's name.
					names = append(names, slices.DeleteFunc(d.resources(), func(s string) bool { return !strings.Contains(s, ".") })...)
				}
			}
			if matches(trait.Definition.ConflictsWith, names) {
				return render.Errorf(render.TraitNotAllowed, "%s conflicts with %s: remove one", traitName(trait), traitName(other))
			}
		}
	}
	return nil
}

// resources returns what the draft's RESOURCE.GROUP may be, likeliest first. There is no cluster to ask.
func (d *draft) resources() []string {
	text := func(name string) string {
		if field := d.node.Field(name); field != nil {
			s, _ := field.Settled().(string)
			return s
		}
		return ""
	}
	gvk := schema.FromAPIVersionAndKind(text("apiVersion"), text("kind"))
	if gvk.Kind == "" {
		return nil
	}
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	var names []string
	for _, resource := range []string{plural.Resource, singular.Resource + "s", singular.Resource + "es", singular.Resource} {
		names = append(names, schema.GroupResource{Group: gvk.Group, Resource: resource}.String())
	}
	return names
}

func matches(patterns, names []string) bool {
	for _, pattern := range patterns {
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok {
				return true
			}
		}
	}
	return false
}
