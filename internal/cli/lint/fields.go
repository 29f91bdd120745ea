package lint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// checkShape reports unknown, missing, null and mistyped fields. It returns the
// value with only what fits the schema, list items keeping their places.
func (c *checker) checkShape(at path, value any, s *structural.Structural) any {
	if s.Type == "" {
		return nil
	}
	want, got := s.Type, typeOf(value)
	switch {
	case value == nil:
		c.null(at)
		return nil
	case want == "string" && got != want && got != "object" && got != "array":
		c.add(at, InvalidValue, Error, "must be a string, but reads as %s; put it in quotes", typeNames[got])
		return fmt.Sprint(value)
	case got != want && (want != "number" || got != "integer"):
		c.add(at, InvalidValue, Error, "must be %s, not %s", typeNames[want], typeNames[got])
		return nil
	}
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = c.checkShape(at.child(strconv.Itoa(i)), item, s.Items)
		}
		return items
	case map[string]any:
		return c.checkFields(at, v, s)
	}
	return value
}

func (c *checker) checkFields(at path, object map[string]any, s *structural.Structural) map[string]any {
	known := map[string]any{}
	var required []string
	if s.ValueValidation != nil {
		required = s.ValueValidation.Required
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field := fieldSchema(s, name)
		switch {
		case field == nil:
			c.add(at.child(name), UnknownField, Error, "unknown field, which the API server refuses or drops%s", suggest(at, name, s))
		case object[name] == nil && slices.Contains(required, name):
			c.add(at.child(name), NullValue, Error, "is null, but needs a value%s", coreGroupHint(name))
		default:
			if value := c.checkShape(at.child(name), object[name], field); value != nil {
				known[name] = value
			}
		}
	}
	for _, name := range required {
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
func suggest(at path, name string, s *structural.Structural) string {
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
