package compose

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Validate refuses two components with one name or instance name, a dependsOn that names no component, and a cycle.
func Validate(owner string, components []v1alpha1.Component) error {
	_, err := order(owner, components)
	return err
}

// order returns the components' indexes, each after those that it depends on and otherwise as they are written.
func order(owner string, components []v1alpha1.Component) ([]int, error) {
	byName, byInstance := make(map[string]int, len(components)), make(map[string]string, len(components))
	for i := range components {
		name, instance := components[i].Name, InstanceOf(owner, &components[i])
		if _, taken := byName[name]; taken {
			return nil, render.Errorf(Duplicate, "two components are named %q", name)
		}
		if other, taken := byInstance[instance]; taken {
			return nil, render.Errorf(Duplicate, "components %q and %q have the same instance name %q", other, name, instance)
		}
		byName[name], byInstance[instance] = i, name
	}

	sorted, done := make([]int, 0, len(components)), make([]bool, len(components))
	var visit func(i int, path []string) error
	visit = func(i int, path []string) error {
		c := &components[i]
		if done[i] {
			return nil
		}
		if start := slices.Index(path, c.Name); start >= 0 {
			return render.Errorf(InvalidDependency, "dependsOn has a cycle: %s -> %s", strings.Join(path[start:], " -> "), c.Name)
		}
		for _, name := range c.DependsOn {
			next, known := byName[name]
			if !known {
				return render.Errorf(InvalidDependency, "component %q depends on %q, which is not a component (there are: %s)",
					c.Name, name, some(namesOf(components)))
			}
			if err := visit(next, append(path, c.Name)); err != nil {
				return err
			}
		}
		sorted, done[i] = append(sorted, i), true
		return nil
	}
	for i := range components {
		if err := visit(i, nil); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// Distinct refuses rendered components that make one object twice, in whichever API version.
func Distinct(components []render.Component) error {
	type address struct {
		kind            schema.GroupKind
		namespace, name string
	}
	makers := map[address]string{}
	for i := range components {
		request := &components[i].Request
		for _, obj := range components[i].Objects {
			m := obj.Manifest
			at := address{m.GroupVersionKind().GroupKind(), cmp.Or(m.GetNamespace(), request.Context.Namespace), m.GetName()}
			switch other, taken := makers[at]; {
			case taken && other == request.Name:
				return render.Errorf(Duplicate, "component %q makes %s %s twice", other, at.kind.Kind, at.name)
			case taken:
				return render.Errorf(Duplicate, "components %q and %q both make %s %s", other, request.Name, at.kind.Kind, at.name)
			}
			makers[at] = request.Name
		}
	}
	return nil
}
