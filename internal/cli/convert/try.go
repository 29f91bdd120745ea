package convert

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// trial compiles what was converted and renders it, so that a clean result is one that works.
type trial struct {
	in          *input
	renderer    render.Renderer
	definitions map[identity]known
}

// known is a definition of the input.
type known struct {
	render.Definition
	version string
	from    *source
}

func (in *input) try(ctx context.Context, renderer render.Renderer) error {
	t := trial{in, renderer, map[identity]known{}}
	for _, s := range in.sources {
		for _, object := range s.shared {
			if d, ok := object.(*v1alpha1.ComponentDefinition); ok {
				t.definitions[identify("", string(render.ComponentKind), d.Namespace, d.Name)] = known{Definition: render.OfComponent(d)}
			}
		}
		d, ok := s.definition()
		if !ok {
			continue
		}
		t.definitions[identify("", string(d.Kind), d.Namespace, d.Name)] = d
		if d.Helm != nil && !s.unchanged {
			s.root.report(Note, "the chart is not fetched, so neither it nor its values are checked")
		} else if !s.unchanged {
			if err := s.root.get("spec").fault(renderer.Compile(ctx, d.Definition, nil)); err != nil {
				return err
			}
		}
	}
	for _, s := range in.sources {
		if err := t.application(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// definition returns the one that the document converts to, or already is.
func (s *source) definition() (known, bool) {
	objects := s.objects
	if s.unchanged {
		objects = ownDefinition(s)
	}
	if len(objects) == 0 || s.has(Refused) {
		return known{}, false
	}
	switch d := objects[0].(type) {
	case *v1alpha1.ComponentDefinition:
		return known{render.OfComponent(d), d.Spec.Version, s}, true
	case *v1alpha1.TraitDefinition:
		return known{render.OfTrait(d), d.Spec.Version, s}, true
	}
	return known{}, false
}

func ownDefinition(s *source) []runtime.Object {
	var object runtime.Object
	switch s.GroupVersionKind {
	case v1alpha1.SchemeGroupVersion.WithKind(string(render.ComponentKind)):
		object = &v1alpha1.ComponentDefinition{}
	case v1alpha1.SchemeGroupVersion.WithKind(string(render.TraitKind)):
		object = &v1alpha1.TraitDefinition{}
	default:
		return nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(s.root.doc.Object, object); err != nil {
		s.root.report(Lost, "cannot be read: %v", err)
		return nil
	}
	return []runtime.Object{object}
}

// fault reports a fault of the input, and returns any other error.
func (n node) fault(err error) error {
	fault, ok := errors.AsType[*render.Error](err)
	if !ok {
		return err
	}
	n.report(Lost, "does not render: %s", fault.Message)
	return nil
}

// lookup resolves a type as the controller would, and reports one that it cannot.
func (t trial) lookup(s *source, kind render.Kind, typ string) (render.Definition, bool) {
	name, version, pinned := strings.Cut(typ, "@")
	found, ok := t.definitions[identify("", string(kind), s.namespace, name)]
	if bare, exists := t.definitions[identify("", string(kind), "", name)]; !ok && exists && bare.Namespace == "" {
		found, ok = bare, true
	}
	if !ok {
		found, ok = t.definitions[identify("", string(kind), systemNamespace, name)]
	}
	if found.from != nil {
		s.needs = append(s.needs, found.from)
	} else if !ok {
		found.Definition, ok = builtin.Lookup(kind, name)
	}
	for _, at := range s.mentionsOf(kind, typ) {
		if !ok {
			at.report(Lost, "unknown %s type %q: it is not built in, and the input has no definition of it that converts: add one with -f",
				strings.ToLower(strings.TrimSuffix(string(kind), "Definition")), typ)
		} else if pinned && version != found.version {
			at.report(Lost, "%q pins a version of KubeVela's, and Trimtab numbers its own: remove the pin, or give the definition that spec.version", typ)
		}
	}
	return found.Definition, ok
}

func (s *source) mentionsOf(kind render.Kind, typ string) []node {
	var all []node
	for _, c := range s.components {
		if kind == render.ComponentKind && c.typ == typ {
			all = append(all, c.at)
		}
		for _, t := range c.traits {
			if kind == render.TraitKind && t.typ == typ {
				all = append(all, t.at)
			}
		}
	}
	return all
}

func (t trial) application(ctx context.Context, s *source) error {
	var app *v1alpha1.Application
	for _, object := range s.objects {
		if found, ok := object.(*v1alpha1.Application); ok {
			app = found
		}
	}
	if app == nil || s.has(Refused) {
		return nil
	}
	if err := compose.Validate(app.Name, app.Spec.Components); err != nil {
		return s.root.get("spec", "components").fault(err)
	}
	rendered, err := t.instance(ctx, s, app, app.Spec.Components, app.Namespace, !app.Spec.BindingsOnly)
	t.inspect(s, &v1alpha1.ApplicationBinding{}, rendered)
	for _, object := range s.objects {
		if binding, ok := object.(*v1alpha1.ApplicationBinding); ok && err == nil {
			components, fault := compose.Override(app.Spec.Components, binding)
			if err = s.root.fault(fault); fault == nil {
				rendered, err = t.instance(ctx, s, app, components, cmp.Or(binding.Spec.Namespace, app.Namespace), true)
				t.inspect(s, binding, rendered)
			}
		}
	}
	return err
}

// instance renders each component apart and without its unknown traits, so that no fault hides another.
func (t trial) instance(ctx context.Context, s *source, app *v1alpha1.Application, components []v1alpha1.Component, namespace string, runs bool) ([]render.Component, error) {
	resolved := map[render.Kind]map[string]render.Definition{render.ComponentKind: {}, render.TraitKind: {}}
	unknown := func(kind render.Kind, typ string) bool {
		definition, ok := t.lookup(s, kind, typ)
		resolved[kind][typ] = definition
		return !ok || definition.Helm != nil
	}
	var rendered []render.Component
	for _, c := range components {
		c.DependsOn = nil
		c.Traits = slices.DeleteFunc(slices.Clone(c.Traits), func(t v1alpha1.Trait) bool { return unknown(render.TraitKind, t.Type) })
		if unknown(render.ComponentKind, c.Type) {
			continue
		}
		alone := &v1alpha1.Application{ObjectMeta: app.ObjectMeta, Spec: v1alpha1.ApplicationSpec{Components: []v1alpha1.Component{c}}}
		content, err := revision.Freeze(alone, func(kind render.Kind, typ string) (render.Definition, error) { return resolved[kind][typ], nil })
		if err != nil {
			return nil, err
		}
		one, err := compose.Requests(content, compose.Where{Namespace: cmp.Or(namespace, "default"), ClusterVersion: trialVersion})
		if err == nil && runs {
			one[0].Objects, err = t.render(ctx, s, one[0].Request)
			rendered = append(rendered, one...)
		} else if err == nil {
			err = t.check(ctx, one[0].Request)
		}
		if err := s.components[indexOf(s.components, c.Name)].at.fault(err); err != nil {
			return nil, err
		}
	}
	return rendered, s.root.get("spec", "components").fault(compose.Distinct(rendered))
}

// check is what admission asks of a component that only bindings run.
func (t trial) check(ctx context.Context, request render.Request) error {
	err := t.renderer.Check(ctx, request)
	if fault, ok := errors.AsType[*render.Error](err); ok {
		if fault.Overridable() {
			return nil
		}
		return render.Errorf(fault.Reason, "%s; the Application must be valid without its bindings' overrides too", fault.Message)
	}
	return err
}
