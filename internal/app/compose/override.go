package compose

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Override returns the components as a binding runs them, each with its InstanceName set. A component that is disabled
// is left out, and nothing waits for it.
func Override(components []v1alpha1.Component, binding *v1alpha1.ApplicationBinding) ([]v1alpha1.Component, error) {
	merged := make([]v1alpha1.Component, len(components))
	for i := range components {
		components[i].DeepCopyInto(&merged[i])
		// The Application's own instanceName would give every binding the same objects.
		merged[i].InstanceName = InstanceName(binding.Name, merged[i].Name)
	}
	names := namesOf(components)
	disabled := map[string]bool{}
	for i := range binding.Spec.Overrides {
		o := &binding.Spec.Overrides[i]
		at := slices.Index(names, o.Component)
		if at < 0 {
			return nil, render.Errorf(InvalidOverride, "the override of %q matches no component (there are: %s)", o.Component, some(names))
		}
		if _, seen := disabled[o.Component]; seen {
			return nil, render.Errorf(InvalidOverride, "component %q has two overrides", o.Component)
		}
		disabled[o.Component] = o.Disable
		if err := override(&merged[at], o); err != nil {
			return nil, render.Errorf(InvalidOverride, "the override of component %q: %v", o.Component, err)
		}
	}
	merged = slices.DeleteFunc(merged, func(c v1alpha1.Component) bool { return disabled[c.Name] })
	for i := range merged {
		merged[i].DependsOn = slices.DeleteFunc(merged[i].DependsOn, func(name string) bool { return disabled[name] })
	}
	return merged, nil
}

func override(c *v1alpha1.Component, o *v1alpha1.Override) (err error) {
	if o.InstanceName != "" {
		c.InstanceName = o.InstanceName
	}
	if c.Properties, err = mergeProperties(c.Properties, o.Properties); err != nil {
		return err
	}
	overrideSources(c, o)
	// Overrides match the traits as the Application has them, so their own order does not matter.
	var added []v1alpha1.Trait
	disabled := map[int]bool{}
	for _, t := range o.Traits {
		at, err := match(c.Traits, t.Type)
		if err != nil {
			return err
		}
		trait := &v1alpha1.Trait{Type: t.Type}
		switch _, seen := disabled[at]; {
		case seen:
			return fmt.Errorf("trait %q is overridden twice", t.Type)
		case at >= 0:
			trait, disabled[at] = &c.Traits[at], t.Disable
		case t.Disable:
			return fmt.Errorf("it disables trait %q, which the component does not have (it has: %s)", t.Type, some(typesOf(c.Traits)))
		}
		if strings.Contains(t.Type, "@") {
			trait.Type = t.Type
		}
		if trait.Properties, err = mergeProperties(trait.Properties, t.Properties); err != nil {
			return fmt.Errorf("trait %q: %w", t.Type, err)
		}
		if at < 0 {
			added = append(added, *trait)
		}
	}
	var kept []v1alpha1.Trait
	for i, trait := range c.Traits {
		if !disabled[i] {
			kept = append(kept, trait)
		}
	}
	c.Traits = slices.Concat(kept, added)
	return nil
}

// match finds the one trait of a type, or gives -1. A version matters only where it tells two traits apart: otherwise
// pinning one in the Application would make each binding add a second.
func match(traits []v1alpha1.Trait, typ string) (int, error) {
	var exact, named []int
	for i, t := range traits {
		if t.Type == typ {
			exact = append(exact, i)
		}
		if unversioned(t.Type) == unversioned(typ) {
			named = append(named, i)
		}
	}
	switch {
	case len(exact) == 1:
		return exact[0], nil
	case len(named) == 1:
		return named[0], nil
	case len(named) == 0:
		return -1, nil
	}
	return 0, fmt.Errorf("trait %q is ambiguous: the component has %d of that type", typ, len(named))
}

func unversioned(typ string) string {
	name, _, _ := strings.Cut(typ, "@")
	return name
}

func typesOf(traits []v1alpha1.Trait) []string {
	types := make([]string, len(traits))
	for i, t := range traits {
		types[i] = t.Type
	}
	return types
}

func mergeProperties(base, patch *runtime.RawExtension) (*runtime.RawExtension, error) {
	changes, err := decode(patch)
	if err != nil || len(changes) == 0 {
		return base, err
	}
	values, err := decode(base)
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(merge(values, changes))
	return &runtime.RawExtension{Raw: raw}, err
}

// decode keeps numbers as they are written.
func decode(properties *runtime.RawExtension) (values map[string]any, err error) {
	if properties == nil || len(properties.Raw) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(properties.Raw))
	decoder.UseNumber()
	if decoder.Decode(&values) != nil {
		return nil, errors.New("properties must be a map")
	}
	return values, nil
}

// merge is JSON merge patch. A null inside a list stays, since the list is replaced whole.
func merge(values, changes map[string]any) map[string]any {
	if values == nil {
		values = make(map[string]any, len(changes))
	}
	for key, change := range changes {
		switch change := change.(type) {
		case nil:
			delete(values, key)
		case map[string]any:
			inner, _ := values[key].(map[string]any)
			values[key] = merge(inner, change)
		default:
			values[key] = change
		}
	}
	return values
}
