package convert

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
)

// parameter is one of a Component's.
type parameter struct {
	name, description string
	required          bool
	// declared is the CUE type that the source gives it, if any.
	declared string
	// names is set if the parameter sets the workload's name.
	names bool
	sites []*site
}

// site stands in the workload for a field that a parameter sets.
type site struct {
	*parameter
	// fallback is what the workload has there.
	fallback any
	// typ is the CUE type that the field needs, if that is known.
	typ  string
	used bool
	at   node
}

var declaredTypes = map[string]string{"string": "string", "number": "number", "boolean": "bool"}

func (p *parameter) reference() string {
	if label(p.name) == p.name {
		return "parameter." + p.name
	}
	return "parameter[" + quote(p.name) + "]"
}

// orElse is the parameter if it is given, and otherwise the CUE in fallback.
func (p *parameter) orElse(fallback string) string {
	return fmt.Sprintf("[if %[1]s != _|_ {%[1]s}, %s][0]", p.reference(), fallback)
}

// commonDefault returns the value that all of the parameter's fields have, or nil.
func (p *parameter) commonDefault() any {
	if len(p.sites) == 0 || p.names || slices.ContainsFunc(p.sites, func(s *site) bool { return !reflect.DeepEqual(s.fallback, p.sites[0].fallback) }) {
		return nil
	}
	if _, scalar := asText(p.sites[0].fallback); !scalar {
		return nil
	}
	return p.sites[0].fallback
}

// mandatory is false for a parameter that only names the workload, since instanceName does that.
func (p *parameter) mandatory() bool { return p.required && len(p.sites) > 0 }

func (s *site) mayBeUnset() bool { return s.fallback == nil && !s.mandatory() }

func (s *site) use() string {
	if s.used = true; s.mandatory() || s.fallback == nil || s.commonDefault() != nil {
		return s.reference()
	}
	return s.orElse(cueText(s.fallback, ""))
}

func (p *parameter) cueType() string {
	const anyScalar = "string | number | bool"
	if p.names {
		return "string"
	}
	typ := ""
	for _, s := range p.sites {
		if own := cmp.Or(s.typ, p.declared, typeOf(s.fallback)); typ == "" {
			typ = own
		} else if own != "" && own != typ {
			return anyScalar
		}
	}
	return cmp.Or(typ, anyScalar)
}

func typeOf(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case string:
		return "string"
	case int64:
		return "int"
	case float64:
		return "number"
	case bool:
		return "bool"
	}
	return "_"
}

func (p *parameter) declaration() string {
	usage := ""
	if description := oneLine(p.description); description != "" {
		usage = "  // +usage=" + description + "\n"
	}
	switch value := p.commonDefault(); {
	case p.mandatory():
		return fmt.Sprintf("%s  %s: %s\n", usage, label(p.name), p.cueType())
	case value != nil:
		return fmt.Sprintf("%s  %s: *%s | %s\n", usage, label(p.name), cueText(value, ""), p.cueType())
	}
	return fmt.Sprintf("%s  %s?: %s\n", usage, label(p.name), p.cueType())
}

var pathStep = regexp.MustCompile(`^\.?(?:\[['"]?([^\]'"]+)['"]?\]|([^.\[\]]+))`)

// splitPath reads a path such as spec.containers[0].image or metadata.labels[app.kubernetes.io/name].
func splitPath(path string) []string {
	var steps []string
	for path != "" {
		match := pathStep.FindStringSubmatch(path)
		if match == nil {
			return nil
		}
		steps, path = append(steps, match[1]+match[2]), path[len(match[0]):]
	}
	return steps
}

// plant returns value with the site at the path. It adds missing maps on the way only if create is set, and never
// an item of a list.
func (s *site) plant(value any, path []string, create bool) (any, bool) {
	if _, taken := value.(*site); taken {
		return nil, false
	}
	if len(path) == 0 {
		s.fallback = value
		return s, true
	}
	index, err := strconv.Atoi(path[0])
	if list, isList := value.([]any); isList && err == nil && index >= 0 && index < len(list) && list[index] != nil {
		item, ok := s.plant(list[index], path[1:], create)
		list = slices.Clone(list)
		list[index] = item
		return list, ok
	}
	object, isMap := value.(map[string]any)
	if !isMap && (value != nil || !create || err == nil) {
		return nil, false
	}
	field, ok := s.plant(object[path[0]], path[1:], create)
	object = merge(object, nil)
	object[path[0]] = field
	return object, ok
}

// typed takes a field that a parameter may set, and says what type that needs.
func (n node) typed(typ string) any {
	if s, ok := n.value.(*site); ok {
		s.typ = typ
	}
	return n.take()
}

// textual is typed for a string, in which people often write a bare number.
func (n node) textual() any {
	if s, ok := n.typed("string").(*site); ok {
		if text, scalar := asText(s.fallback); scalar {
			s.fallback = text
		}
		return s
	}
	if text, scalar := asText(n.value); scalar {
		return text
	}
	if n.present() {
		n.invalid("must be a string")
	}
	return nil
}

// fixed is the field as the workload has it, for a choice that is made once for all instances.
func (n node) fixed() node {
	if s, ok := n.value.(*site); ok {
		n.value = s.fallback
	}
	return n
}
