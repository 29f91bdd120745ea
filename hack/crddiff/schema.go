package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

// schema compares one field and all below it. A new field may have any schema, since no stored object has it.
func (b *breaks) schema(path string, was, is schema) {
	where := strings.TrimSpace(path)
	if was.Type != is.Type {
		b.same(where, "type", was.Type, is.Type)
		return
	}
	for _, name := range is.Required {
		if !slices.Contains(was.Required, name) {
			b.add(path+"."+name, "newly required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was.Properties)) {
		if field, ok := is.Properties[name]; ok {
			b.schema(path+"."+name, was.Properties[name], field)
		} else {
			b.add(path+"."+name, "removed")
		}
	}
	if was.XPreserveUnknownFields != nil && *was.XPreserveUnknownFields {
		for _, name := range slices.Sorted(maps.Keys(is.Properties)) {
			if _, ok := was.Properties[name]; !ok {
				b.add(path+"."+name, "has a schema where any value was kept")
			}
		}
	}
	if was.Items != nil && was.Items.Schema != nil && is.Items != nil && is.Items.Schema != nil {
		b.schema(path+"[]", *was.Items.Schema, *is.Items.Schema)
		was.Items, is.Items = nil, nil
	}
	if from, to := was.AdditionalProperties, is.AdditionalProperties; from != nil && from.Schema != nil && to != nil && to.Schema != nil {
		b.schema(path+".*", *from.Schema, *to.Schema)
		was.AdditionalProperties, is.AdditionalProperties = nil, nil
	}
	b.values(where, was, is)

	// Every other keyword must stay as it is, among them default, format and how lists and maps merge.
	before, after := otherKeywords(was), otherKeywords(is)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, keyword := range slices.Sorted(maps.Keys(all)) {
		b.same(where, keyword, before[keyword], after[keyword])
	}
}

// values compares the keywords that may be loosened.
func (b *breaks) values(where string, was, is schema) {
	if len(was.Enum) == 0 {
		b.same(where, "enum", nil, is.Enum)
	} else if len(is.Enum) > 0 {
		b.kept(where, "enum value", texts(was.Enum), texts(is.Enum))
	}
	const lower, upper = +1, -1
	bound(b, where, "minimum", was.Minimum, is.Minimum, lower)
	bound(b, where, "maximum", was.Maximum, is.Maximum, upper)
	bound(b, where, "minLength", was.MinLength, is.MinLength, lower)
	bound(b, where, "maxLength", was.MaxLength, is.MaxLength, upper)
	bound(b, where, "minItems", was.MinItems, is.MinItems, lower)
	bound(b, where, "maxItems", was.MaxItems, is.MaxItems, upper)
	bound(b, where, "minProperties", was.MinProperties, is.MinProperties, lower)
	bound(b, where, "maxProperties", was.MaxProperties, is.MaxProperties, upper)
	if was.Nullable && !is.Nullable {
		b.add(where, "no longer nullable")
	}
	// Whether one pattern or rule accepts all that another does is not worked out: they may only stay or go.
	if is.Pattern != "" {
		b.same(where, "pattern", was.Pattern, is.Pattern)
	}
	for _, rule := range is.XValidations {
		if !slices.ContainsFunc(was.XValidations, func(old apiextensionsv1.ValidationRule) bool {
			return old.Rule == rule.Rule && text(old.OptionalOldSelf) == text(rule.OptionalOldSelf)
		}) {
			b.add(where, "new or changed rule: %s", rule.Rule)
		}
	}
}

// otherKeywords are those that neither schema nor values compares, and that are more than documentation.
func otherKeywords(s schema) map[string]json.RawMessage {
	s.Properties = nil
	keywords := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(text(s)), &keywords) // A schema is an object.
	for keyword := range strings.FieldsSeq(`description title example externalDocs required enum minimum maximum minLength
		maxLength minItems maxItems minProperties maxProperties nullable pattern x-kubernetes-validations`) {
		delete(keywords, keyword)
	}
	for keyword, implied := range map[string]string{"x-kubernetes-list-type": `"atomic"`, "x-kubernetes-map-type": `"granular"`} {
		if string(keywords[keyword]) == implied {
			delete(keywords, keyword)
		}
	}
	return keywords
}

// bound refuses a limit that is new, or has moved in the tighter direction.
func bound[T int64 | float64](b *breaks, where, keyword string, was, is *T, tighter int) {
	if is != nil && (was == nil || cmp.Compare(*is, *was) == tighter) {
		b.add(where, "%s tightened from %s to %s", keyword, text(was), text(is))
	}
}

func (b *breaks) same(where, what string, was, is any) {
	if text(was) != text(is) {
		b.add(where, "%s changed from %s to %s", what, text(was), text(is))
	}
}

func (b *breaks) kept(where, what string, was, is []string) {
	for _, value := range was {
		if !slices.Contains(is, value) {
			b.add(where, "%s %s removed", what, value)
		}
	}
}

func text(value any) string {
	data, _ := json.Marshal(value) // It was read from JSON.
	if value == "" || string(data) == "null" {
		return "none"
	}
	return string(data)
}

func texts[T any](values []T) (out []string) {
	for _, value := range values {
		out = append(out, text(value))
	}
	return out
}
