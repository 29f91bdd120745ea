package lint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// checkShape reports unknown, missing, null and mistyped fields. It returns the
// value with only what fits the schema, list items keeping their places.
func (c *checker) checkShape(at path, value any, s *spec.Schema) any {
	if len(s.Type) == 0 {
		return nil
	}
	want, got := s.Type[0], typeOf(value)
	switch {
	case value == nil:
		c.null(at)
		return nil
	case want == "string" && got != want && got != "object" && got != "array":
		c.add(at, InvalidValue, Error, "must be a string, but reads as %s; put it in quotes", typeNames[got])
		return fmt.Sprint(value)
	case got != want:
		c.add(at, InvalidValue, Error, "must be %s, not %s", typeNames[want], typeNames[got])
		return nil
	}
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = c.checkShape(at.child(strconv.Itoa(i)), item, s.Items.Schema)
		}
		return items
	case map[string]any:
		return c.checkFields(at, v, s)
	}
	return value
}

func (c *checker) checkFields(at path, object map[string]any, s *spec.Schema) map[string]any {
	known := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field := fieldSchema(s, name)
		switch {
		case field == nil:
			c.add(at.child(name), UnknownField, Error, "unknown field, which the API server refuses or drops%s", suggest(at, name, s))
		case object[name] == nil && slices.Contains(s.Required, name):
			c.add(at.child(name), NullValue, Error, "is null, but needs a value%s", coreGroupHint(name))
		default:
			if value := c.checkShape(at.child(name), object[name], field); value != nil {
				known[name] = value
			}
		}
	}
	for _, name := range s.Required {
		if _, ok := object[name]; !ok {
			c.add(at.child(name), MissingField, Error, "is required%s", coreGroupHint(name))
		}
	}
	return known
}

func (c *checker) null(at path) {
	switch {
	case indexStep.MatchString(at[len(at)-1]):
		c.add(at, NullValue, Error, "is null, which the API server refuses in a list; remove the item")
	case at.under("spec", "selector") && len(at) > 2:
		c.add(at, NullValue, Error, "is null, which is refused, or dropped so that the selector matches more than it says; give it a value or remove it")
	default:
		c.add(at, NullValue, Warning, "is null; give it a value or remove it")
	}
}

func coreGroupHint(field string) string {
	if field == "group" {
		return `; write group: "" for the core group`
	}
	return ""
}

// suggest looks for the field in another case, and one level down.
func suggest(at path, name string, s *spec.Schema) string {
	for _, known := range slices.Sorted(maps.Keys(s.Properties)) {
		if strings.EqualFold(known, name) {
			return "; write " + known
		}
		if _, ok := s.Properties[known].Properties[name]; ok {
			return "; move it under " + at.child(known).String()
		}
	}
	if _, ok := s.Properties["matchLabels"]; ok {
		return "; labels go under matchLabels"
	}
	return ""
}

// checkValues reports what breaks the schema's limits, patterns and enums. It
// validates one level at a time, so that each fault has its exact place.
func (c *checker) checkValues(at path, value any, s *spec.Schema) {
	if s == nil || !s.Type.Contains(typeOf(value)) {
		return
	}
	level := *s
	level.Properties, level.AdditionalProperties, level.Items, level.Required = nil, nil, nil, nil
	listType, _ := s.Extensions.GetString("x-kubernetes-list-type")
	// Uniqueness costs the square of the length, so an overlong list is only called overlong.
	if items, ok := value.([]any); ok && listType == "set" && s.MaxItems != nil {
		level.UniqueItems = int64(len(items)) <= *s.MaxItems
	}
	for _, err := range validate.NewSchemaValidator(&level, nil, "", strfmt.Default).Validate(value).Errors {
		c.invalid(at, strings.TrimPrefix(err.Error(), " in body "))
	}
	c.checkRules(at, value, s)
	switch v := value.(type) {
	case []any:
		c.checkListKeys(at, v, s)
		for i, item := range v {
			c.checkValues(at.child(strconv.Itoa(i)), item, s.Items.Schema)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			c.checkValues(at.child(name), v[name], fieldSchema(s, name))
		}
	}
}

var typeNames = map[string]string{
	"object": "a map", "array": "a list", "string": "a string", "boolean": "true or false", "integer": "a whole number", "number": "a number",
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	case float64:
		return "number"
	}
	return "null"
}
