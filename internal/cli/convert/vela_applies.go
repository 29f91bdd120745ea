package convert

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// render renders a component as KubeVela would, which takes appliesToWorkloads for advice. Where only that stands in
// the way, the trait's definition is changed to allow the component.
func (t trial) render(ctx context.Context, s *source, request render.Request) ([]render.Object, error) {
	objects, refusal := t.renderer.Render(ctx, request)
	if fault, ok := errors.AsType[*render.Error](refusal); !ok || fault.Reason != render.TraitNotAllowed || s.Group != oamGroup || s.Kind != "Application" {
		return objects, refusal
	}
	// only is the request in which one trait, or none, keeps its list.
	only := func(restricted int) render.Request {
		relaxed := request
		relaxed.Traits = slices.Clone(request.Traits)
		for i := range relaxed.Traits {
			if i != restricted {
				relaxed.Traits[i].Definition.AppliesToWorkloads = nil
			}
		}
		return relaxed
	}
	objects, err := t.renderer.Render(ctx, only(-1))
	if err != nil {
		return nil, refusal
	}
	for i, trait := range request.Traits {
		if _, err := t.renderer.Render(ctx, only(i)); err != nil && !t.allow(s, trait.Definition, request, objects) {
			return nil, refusal
		}
	}
	return objects, nil
}

// allow makes a trait apply to a component, and reports whether it could.
func (t trial) allow(s *source, trait render.Definition, request render.Request, objects []render.Object) bool {
	at, typ := s.components[indexOf(s.components, request.Name)].at, request.Component.Definition.Name
	if found, ok := t.definitions[identify("", string(trait.Kind), trait.Namespace, trait.Name)]; ok && found.Template == trait.Template {
		if found.from.unchanged {
			return false
		}
		spec := &found.from.objects[0].(*v1alpha1.TraitDefinition).Spec
		spec.AppliesToWorkloads = slices.Sorted(slices.Values(with(spec.AppliesToWorkloads, typ)))
		at.report(Note, "KubeVela does not enforce appliesToWorkloads, so that of trait %q gains %q", trait.Name, typ)
		return true
	}
	// A built-in lists every kind of Kubernetes' own that it fits. On another, the server would refuse its patch.
	if len(objects) == 0 || !strings.Contains(objects[0].Manifest.GroupVersionKind().Group, ".") {
		return false
	}
	s.shared = append(s.shared, &v1alpha1.TraitDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: trait.Name, Namespace: s.namespace},
		Spec:       v1alpha1.TraitDefinitionSpec{Schematic: v1alpha1.TraitSchematic{CUE: v1alpha1.CUE{Template: trait.Template}}},
	})
	at.report(Note, "the built-in trait %q does not apply to a %s, so a copy that applies to anything takes its place in the namespace",
		trait.Name, objects[0].Manifest.GetKind())
	return true
}
