// Package fields compares and edits JSON objects by field ownership. It needs no schema: an object's managedFields show
// how the server divides its values, and by which keys it identifies list items.
package fields

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

type (
	// Object is a JSON object.
	Object = map[string]any
	// Set is the fields that a manager owns. Below a value that is owned as a whole it is nil.
	Set = fieldpath.Set
	// Path leads to one value.
	Path = fieldpath.Path
)

// Union returns the fields of the entries. One that cannot be read owns nothing.
func Union(entries ...metav1.ManagedFieldsEntry) *Set {
	all := &Set{}
	for _, entry := range entries {
		one := &Set{}
		switch {
		case entry.FieldsV1 == nil || one.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil:
		case all.Empty():
			all = one
		default:
			all = all.Union(one)
		}
	}
	return all
}

// Format writes a path as the annotation trimtab.dev/ignore-fields takes it.
func Format(path Path) string {
	var text strings.Builder
	for _, step := range path {
		if step.FieldName != nil && strings.ContainsAny(*step.FieldName, "./") {
			text.WriteString("[" + *step.FieldName + "]")
		} else {
			text.WriteString(strings.ReplaceAll(step.String(), `"`, ""))
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Names returns the field names along a path, without its list items.
func Names(path Path) (names []string) {
	for _, step := range path {
		if step.FieldName != nil {
			names = append(names, *step.FieldName)
		}
	}
	return names
}

// Child returns the object under a key, or nil.
func Child(parent Object, key string) Object {
	value, _ := parent[key].(Object)
	return value
}

// Covering returns the part of path at which a set owns it: all of it, or the atomic value around it. It is nil if the
// set does not own it.
func Covering(set *Set, path Path) Path {
	for i, step := range path {
		var owned bool
		if set, owned = at(set, step); !owned {
			return nil
		}
		if set == nil {
			return path[:i+1]
		}
	}
	return path
}

// Listed returns the part of a set for which an object has values.
func Listed(set *Set, obj Object) *Set {
	listed := &Set{}
	for path := range set.All() {
		if Lookup(obj, path) != nil {
			listed.Insert(path.Copy())
		}
	}
	return listed
}

// Lookup returns the value at a path, or nil.
func Lookup(current any, path Path) any {
	for _, step := range path {
		if step.FieldName != nil {
			obj, _ := current.(Object)
			current = obj[*step.FieldName]
			continue
		}
		items, _ := current.([]any)
		i := slices.IndexFunc(items, func(item any) bool { return identifies(step, item) })
		if i < 0 {
			return nil
		}
		current = items[i]
	}
	return current
}

// identifies accepts an item that leaves out a part of its key, which the server defaults.
func identifies(step fieldpath.PathElement, item any) bool {
	if step.Key == nil {
		return step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(item))
	}
	obj, ok := item.(Object)
	return ok && !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		return obj[key.Name] != nil && !value.Equals(key.Value, value.NewValueInterface(obj[key.Name]))
	})
}

// at returns whether a set owns any of one field or item, and which parts.
func at(set *Set, step fieldpath.PathElement) (parts *Set, owned bool) {
	if set == nil {
		return nil, false
	}
	parts, owned = set.Children.Get(step)
	return parts, owned || set.Members.Has(step)
}

func field(name string) fieldpath.PathElement { return fieldpath.FieldNameElement(name) }

// itemKey is the names of the fields that identify the items of a list. It is empty in a list of scalars.
type itemKey []string

func keyOf(sets ...*Set) (key itemKey) {
	add := func(step fieldpath.PathElement) {
		if step.Key == nil {
			return
		}
		for _, part := range *step.Key {
			if !slices.Contains(key, part.Name) {
				key = append(key, part.Name)
			}
		}
	}
	for _, set := range sets {
		if set != nil {
			set.Members.Iterate(add)
			set.Children.Iterate(add)
		}
	}
	return key
}

func (k itemKey) step(item any) fieldpath.PathElement {
	obj, ok := item.(Object)
	if !ok || len(k) == 0 {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	var parts value.FieldList
	for _, name := range k {
		if obj[name] != nil {
			parts = append(parts, value.Field{Name: name, Value: value.NewValueInterface(obj[name])})
		}
	}
	parts.Sort()
	return fieldpath.PathElement{Key: &parts}
}

// pair returns the index in live of each desired item, or -1. A key may have a field that the server defaulted, such as
// a port's protocol, so the items that spell out their whole key choose first. Repeated keys pair in order.
func (k itemKey) pair(desired, live []any) []int {
	pairs, taken := slices.Repeat([]int{-1}, len(desired)), make([]bool, len(live))
	for _, exact := range []bool{true, false} {
		for i, item := range desired {
			for j := 0; pairs[i] < 0 && j < len(live); j++ {
				if !taken[j] && k.matches(item, live[j], exact) {
					pairs[i], taken[j] = j, true
				}
			}
		}
	}
	return pairs
}

func (k itemKey) matches(desired, live any, exact bool) bool {
	want, isObject := desired.(Object)
	got, _ := live.(Object)
	if !isObject || len(k) == 0 {
		return reflect.DeepEqual(desired, live)
	}
	return !slices.ContainsFunc(k, func(name string) bool {
		return (exact || want[name] != nil) && !reflect.DeepEqual(want[name], got[name])
	})
}
