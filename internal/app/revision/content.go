package revision

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Content is all that an instance is rendered from. It is stored as JSON, so a field can be added but never renamed.
// One that a [Store] returns is shared, and must not be changed.
type Content struct {
	// Application is the Application's name.
	Application string `json:"application"`
	// Revision and Number identify the Application's revision, in a binding's snapshot too.
	Revision string `json:"revision,omitempty"`
	Number   int64  `json:"number,omitempty"`
	// Binding is the binding's name, in its snapshot.
	Binding string `json:"binding,omitempty"`
	// Namespace is a binding's spec.namespace. Empty means the owner's own.
	Namespace string `json:"namespace,omitempty"`
	// Spec is the Application's. In a binding's snapshot its components have the overrides merged in.
	Spec v1alpha1.ApplicationSpec `json:"spec"`
	// Labels and Annotations are the Application's, if a definition in use mentions appLabels or appAnnotations.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Definitions are those in use, by kind and by type as written.
	Definitions map[render.Kind]map[string]render.Definition `json:"definitions,omitempty"`
	// Positions has, by component and index, the position that each unnamed k8s-objects entry is named after, where the
	// two differ. It comes from the owner's history and not from its spec, and so is not part of the digest.
	Positions map[string]map[int]int `json:"positions,omitempty"`
	// RollbackOf is the revision that `trimtab rollback` returned to, if that made this one. A snapshot has its revision's.
	RollbackOf string `json:"-"`
}

// Lookup finds the definition that a type, as written, stands for.
type Lookup = func(kind render.Kind, typ string) (render.Definition, error)

// Definition returns the definition that a type stood for. It is a [Lookup].
func (c Content) Definition(kind render.Kind, typ string) (render.Definition, error) {
	d, ok := c.Definitions[kind][typ]
	if !ok {
		return d, fmt.Errorf("revision %s holds no %s %q", c.Revision, kind, typ)
	}
	return d, nil
}

// Use is one mention of a definition.
type Use struct {
	Component string
	Kind      render.Kind
	// Type points into the components.
	Type *string
}

// Uses yields the type of each component, followed by those of its traits.
func Uses(components []v1alpha1.Component) iter.Seq[Use] {
	return func(yield func(Use) bool) {
		for i := range components {
			c := &components[i]
			if !yield(Use{c.Name, render.ComponentKind, &c.Type}) {
				return
			}
			for j := range c.Traits {
				if !yield(Use{c.Name, render.TraitKind, &c.Traits[j].Type}) {
					return
				}
			}
		}
	}
}

// Freeze returns what an Application's next revision would hold, named as its first. It wraps lookup's errors.
func Freeze(app *v1alpha1.Application, lookup Lookup) (Content, error) {
	// A controller's copy is defaulted and no other is, yet they must compare equal.
	defaulted := v1alpha1.Application{Spec: *app.Spec.DeepCopy()}
	defaulted.SetDefaults(context.Background())
	// Suspending changes nothing that is rendered, and must not start a rollout.
	defaulted.Spec.Suspend = false
	c := Content{Application: app.Name, Revision: Name(app.Name, 1), Number: 1, Spec: defaulted.Spec}
	if err := c.resolve(lookup); err != nil {
		return Content{}, err
	}
	c.describe(app)
	return c, nil
}

// Bind returns a binding's snapshot of one of app's revisions. components are the revision's with the overrides merged
// in, and lookup is asked only for the types that the revision does not hold.
//
// If only a trait that the binding adds mentions appLabels or appAnnotations, the revision lacks them and they are
// taken from app.
func Bind(base Content, app *v1alpha1.Application, binding *v1alpha1.ApplicationBinding, components []v1alpha1.Component, lookup Lookup) (Content, error) {
	c := base
	c.Binding, c.Namespace, c.Positions = binding.Name, binding.Spec.Namespace, nil
	c.Spec.Components = components
	c.Spec = *c.Spec.DeepCopy()
	err := c.resolve(func(kind render.Kind, typ string) (render.Definition, error) {
		if d, ok := base.Definitions[kind][typ]; ok {
			return d, nil
		}
		return lookup(kind, typ)
	})
	if err != nil {
		return Content{}, err
	}
	c.describe(app)
	c.inherit(base)
	return c, nil
}

// resolve fills in the definitions, and puts the properties in the one form that compares equal.
func (c *Content) resolve(lookup Lookup) error {
	c.Definitions = map[render.Kind]map[string]render.Definition{}
	for use := range Uses(c.Spec.Components) {
		typ := *use.Type
		if _, ok := c.Definitions[use.Kind][typ]; ok {
			continue
		}
		if err := CheckHeld(c.Application, typ); err != nil {
			return fmt.Errorf("component %q: %w", use.Component, err)
		}
		d, err := lookup(use.Kind, typ)
		if err != nil {
			return fmt.Errorf("component %q: %w", use.Component, err)
		}
		if c.Definitions[use.Kind] == nil {
			c.Definitions[use.Kind] = map[string]render.Definition{}
		}
		c.Definitions[use.Kind][typ] = d
	}
	for _, component := range c.Spec.Components {
		all := []*runtime.RawExtension{component.Properties}
		for _, trait := range component.Traits {
			all = append(all, trait.Properties)
		}
		for _, properties := range all {
			if err := normalize(properties); err != nil {
				return fmt.Errorf("component %q: its properties are not JSON: %w", component.Name, err)
			}
		}
	}
	return nil
}

// normalize sorts keys and drops spacing. Numbers keep their digits.
func normalize(properties *runtime.RawExtension) error {
	if properties == nil || len(properties.Raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(properties.Raw))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	if err == nil {
		properties.Raw, err = json.Marshal(value)
	}
	return err
}

// describe takes as much of app's metadata as a template can see.
func (c *Content) describe(app *v1alpha1.Application) {
	c.Labels, c.Annotations = nil, nil
	if c.mentions("appLabels") {
		c.Labels = withoutBookkeeping(app.Labels)
	}
	if c.mentions("appAnnotations") {
		c.Annotations = withoutBookkeeping(app.Annotations)
	}
}

// inherit replaces the metadata with what earlier froze, where it froze any.
func (c *Content) inherit(earlier Content) {
	if earlier.mentions("appLabels") {
		c.Labels = earlier.Labels
	}
	if earlier.mentions("appAnnotations") {
		c.Annotations = earlier.Annotations
	}
}

func (c *Content) mentions(word string) bool {
	for _, definitions := range c.Definitions {
		for _, d := range definitions {
			if strings.Contains(d.Template, word) || strings.Contains(d.HealthPolicy, word) || strings.Contains(d.CustomStatus, word) {
				return true
			}
		}
	}
	return false
}

// bookkeeping begins the keys that tools write for themselves. Adding to it changes what existing Applications freeze.
var bookkeeping = []string{
	"kubectl.kubernetes.io/", "applyset.kubernetes.io/", "children.trimtab.dev/", "revisions.trimtab.dev/", "velero.io/",
	"releases.trimtab.dev/", "argocd.argoproj.io/tracking-id",
}

func withoutBookkeeping(all map[string]string) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	if len(kept) == 0 {
		return nil
	}
	return kept
}
