package compare

import (
	"reflect"
	"slices"
	"strings"
)

// Has reports whether got has all that want gives. Both are decoded JSON.
//
// A null or an empty list asks for absence, and an empty map for an empty map. A list of scalars must be equal. In a
// list of objects, each wanted item needs an item of its own, in any order. A zero scalar also matches an absent one,
// since Go types omit those.
func Has(want, got any) bool {
	switch want := want.(type) {
	case nil:
		return got == nil
	case map[string]any:
		fields, ok := got.(map[string]any)
		for name, value := range want {
			if !Has(value, fields[name]) {
				return false
			}
		}
		if len(want) == 0 {
			return ok && len(fields) == 0
		}
		return ok || got == nil
	case []any:
		items, _ := got.([]any)
		if !ofObjects(want) {
			return slices.EqualFunc(want, items, Has)
		}
		return !slices.Contains(Pair(len(want), len(items), func(w, g int) bool { return Has(want[w], items[g]) }), -1)
	default:
		return number(want) == number(got) || got == nil && reflect.ValueOf(want).IsZero()
	}
}

func number(value any) any {
	if v := reflect.ValueOf(value); v.CanInt() {
		return float64(v.Int())
	}
	return value
}

func ofObjects(list []any) bool {
	return len(list) > 0 && reflect.ValueOf(list[0]).Kind() == reflect.Map
}

// Pair gives as many wanted items as possible a fitting item of their own. It returns its index for each, or -1.
func Pair(wanted, present int, fits func(w, g int) bool) []int {
	partner, taker := slices.Repeat([]int{-1}, wanted), slices.Repeat([]int{-1}, present)
	var place func(w int, tried []bool) bool
	place = func(w int, tried []bool) bool {
		for g := range present {
			if tried[g] || !fits(w, g) {
				continue
			}
			if tried[g] = true; taker[g] < 0 || place(taker[g], tried) {
				partner[w], taker[g] = g, w
				return true
			}
		}
		return false
	}
	for w := range wanted {
		place(w, make([]bool, present))
	}
	return partner
}

// Project cuts got down to the fields that want gives, so that a diff of the two shows only what fails [Has].
func Project(want, got any) any {
	if Has(want, got) {
		return want
	}
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		if !ok || len(want) == 0 {
			return got
		}
		cut := map[string]any{}
		for name, value := range want {
			if projected := Project(value, fields[name]); projected != nil || value == nil {
				cut[name] = projected
			}
		}
		return cut
	case []any:
		if items, ok := got.([]any); ok && ofObjects(want) {
			return projectItems(want, items)
		}
	}
	return got
}

func projectItems(want, items []any) []any {
	cut := []any{}
	for _, w := range want {
		if len(items) == 0 {
			break
		}
		nearest := 0
		for i := range items {
			if likeness(w, items[i]) > likeness(w, items[nearest]) {
				nearest = i
			}
		}
		cut, items = append(cut, Project(w, items[nearest])), slices.Delete(slices.Clone(items), nearest, nearest+1)
	}
	return cut
}

// likeness counts the fields that match, and favours those that usually identify an item.
func likeness(want, got any) (score int) {
	wanted, _ := want.(map[string]any)
	fields, _ := got.(map[string]any)
	for name, value := range wanted {
		if !Has(value, fields[name]) {
			continue
		}
		if score++; name == "name" || name == "type" {
			score += len(wanted)
		}
	}
	return score
}

// DropUnset removes from encoded, the decoded JSON of a Go value, the fields that the value leaves zero. A pointer to
// a zero counts as set.
func DropUnset(value reflect.Value, encoded any) {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	fields, _ := encoded.(map[string]any)
	items, _ := encoded.([]any)
	switch kind := value.Kind(); {
	case kind == reflect.Slice && len(items) == value.Len():
		for i, item := range items {
			DropUnset(value.Index(i), item)
		}
	case kind == reflect.Map && value.Type().Key().Kind() == reflect.String:
		for key, item := range value.Seq2() {
			DropUnset(item, fields[key.String()])
		}
	case kind == reflect.Struct && fields != nil:
		for i := range value.NumField() {
			field, content := value.Type().Field(i), value.Field(i)
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case name == "" && field.Anonymous:
				DropUnset(content, fields)
			case content.IsZero():
				delete(fields, name)
			default:
				DropUnset(content, fields[name])
				// A struct that holds only empty lists and maps gives nothing.
				if inner, ok := fields[name].(map[string]any); ok && len(inner) == 0 && content.Kind() == reflect.Struct {
					delete(fields, name)
				}
			}
		}
	}
}
