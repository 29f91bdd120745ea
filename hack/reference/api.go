package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/trimtab-dev/trimtab/hack/internal/crds"
)

type schema = apiextensionsv1.JSONSchemaProps

func apiPage(p *page) error {
	all, err := crds.Read("config")
	if err != nil {
		return err
	}
	p.printf("# API reference\n\nEach kind's fields, from its CRD in `config/`. `kubectl explain` shows the same, and the CRDs also hold the patterns\nthat text must match. In a path, `[]` stands for each item of a list and `*` for each value of a map.\n")
	p.table("Kind", "Resource", "Short names", "Scope")
	for _, crd := range all {
		p.row(link(crd.Spec.Names.Kind, heading(crd)), code(crd.Name), code(strings.Join(crd.Spec.Names.ShortNames, "`, `")), string(crd.Spec.Scope))
	}
	fields := fieldWriter{page: p}
	for _, crd := range all {
		fields.heading = heading(crd)
		p.printf("\n## %s\n", fields.heading)
		for _, version := range crd.Spec.Versions {
			root := *version.Schema.OpenAPIV3Schema
			p.printf("\n`apiVersion: %s/%s`\n\n%s\n", crd.Spec.Group, version.Name, meaning(root))
			for _, standard := range []string{"apiVersion", "kind", "metadata"} {
				delete(root.Properties, standard)
			}
			p.table("Field", "Type", "Meaning")
			fields.below("", root)
		}
	}
	return nil
}

func heading(crd apiextensionsv1.CustomResourceDefinition) string {
	if crd.Spec.Group == "trimtab.dev" {
		return crd.Spec.Names.Kind
	}
	return fmt.Sprintf("%s (%s)", crd.Spec.Names.Kind, crd.Spec.Group)
}

// fieldWriter writes a row for each field, and the fields of a recurring structure only once.
type fieldWriter struct {
	*page
	heading string
	written []structure
}

type structure struct {
	heading, path string
	schema        schema
}

func (w *fieldWriter) below(prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		kind, suffix, inner := shape(field)
		facts := limits(field)
		if slices.Contains(parent.Required, name) {
			facts = slices.Insert(facts, 0, "required")
		}
		text := meaning(field)
		if suffix != "" {
			if each := limits(inner); len(each) > 0 {
				facts = append(facts, "each "+strings.Join(each, ", "))
			}
			text += rules(inner)
		}
		i := slices.IndexFunc(w.written, func(s structure) bool {
			return reflect.DeepEqual(s.schema.Properties, inner.Properties) && slices.Equal(s.schema.Required, inner.Required)
		})
		if i >= 0 {
			text += fmt.Sprintf(" Its fields are those of %s in %s.", code(w.written[i].path), link(w.written[i].heading, w.written[i].heading))
		}
		w.row(code(prefix+name), strings.Join(slices.Insert(facts, 0, kind), "; "), text)
		if i < 0 {
			// Pointing at a single field is no shorter than repeating it.
			if len(inner.Properties) > 1 {
				w.written = append(w.written, structure{w.heading, prefix + name + suffix, inner})
			}
			w.below(prefix+name+suffix+".", inner)
		}
	}
}

// shape looks through lists and maps. It returns the type in words, and the innermost schema with its path.
func shape(s schema) (kind, path string, inner schema) {
	switch {
	case s.Items != nil && s.Items.Schema != nil:
		kind, path, inner = shape(*s.Items.Schema)
		return "list of " + kind, "[]" + path, inner
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		kind, path, inner = shape(*s.AdditionalProperties.Schema)
		return "map of " + kind, ".*" + path, inner
	case s.XIntOrString:
		return "integer or string", "", s
	case s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields:
		return "any " + cmp.Or(s.Type, "value"), "", s
	case s.Type == "string":
		return cmp.Or(s.Format, s.Type), "", s
	}
	return s.Type, "", s
}

func limits(s schema) (facts []string) {
	if s.Default != nil {
		facts = append(facts, "default "+literal(*s.Default))
	}
	var values []string
	for _, value := range s.Enum {
		values = append(values, literal(value))
	}
	if len(values) > 0 {
		facts = append(facts, "one of "+strings.Join(values, ", "))
	}
	if len(s.XListMapKeys) > 0 {
		facts = append(facts, "keyed by "+code(strings.Join(s.XListMapKeys, "`, `")))
	}
	if s.XListType != nil && *s.XListType == "set" {
		facts = append(facts, "no duplicates")
	}
	return slices.Concat(facts, span(s.Minimum, s.Maximum, ""), span(s.MinLength, s.MaxLength, "length "),
		span(s.MinItems, s.MaxItems, "length "), span(s.MinProperties, s.MaxProperties, "size "))
}

func literal(value apiextensionsv1.JSON) string {
	return code(cmp.Or(strings.Trim(string(value.Raw), `"`), `""`))
}

func span[T int64 | float64](least, most *T, what string) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%s%v to %v", what, *least, *most)}
	case least != nil:
		return []string{fmt.Sprintf("%s≥ %v", what, *least)}
	case most != nil:
		return []string{fmt.Sprintf("%s≤ %v", what, *most)}
	}
	return nil
}

func meaning(s schema) string { return prose(s.Description) + rules(s) }

func rules(s schema) (text string) {
	for _, rule := range s.XValidations {
		text += " Rule: " + strings.TrimSuffix(cmp.Or(prose(rule.Message), code(rule.Rule)), ".") + "."
	}
	return text
}
