// Package jsonfields tells which fields of a struct encoding/json uses, and under what names.
package jsonfields

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Field is a member of a struct's JSON object. Its Index leads there from that struct, perhaps through pointers.
type Field struct {
	reflect.StructField
	// Key is its name in JSON, and Options the rest of its tag.
	Key     string
	Options []string

	tagged bool
}

// Of returns the fields of a struct, with embedded ones inlined, sorted by key. Any other type has none.
func Of(t reflect.Type) []Field {
	if t.Kind() != reflect.Struct {
		return nil
	}
	return dominant(within(t, nil, nil))
}

// Index leads to the field that has a key, and is nil if none has.
func Index(t reflect.Type, key string) []int {
	for _, f := range Of(t) {
		if f.Key == key {
			return f.Index
		}
	}
	return nil
}

// within lists the fields of a struct that lies at index, within the outer ones.
func within(t reflect.Type, index []int, outer []reflect.Type) (fields []Field) {
	if slices.Contains(outer, t) {
		return nil
	}
	for field := range t.Fields() {
		tag, inner := field.Tag.Get("json"), field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		options := strings.Split(tag, ",")
		key, options := options[0], options[1:]
		field.Index = slices.Concat(index, field.Index)
		switch embedded := field.Anonymous && inner.Kind() == reflect.Struct; {
		case tag == "-":
		case embedded && key == "":
			fields = append(fields, within(inner, field.Index, append(outer, t))...)
		case embedded || field.IsExported():
			fields = append(fields, Field{field, cmp.Or(key, field.Name), options, key != ""})
		}
	}
	return fields
}

// dominant keeps, of the fields that share a key, the least deeply embedded, then the tagged one, and in a tie none.
func dominant(fields []Field) (kept []Field) {
	rank := func(f Field) int {
		if f.tagged {
			return 2 * len(f.Index)
		}
		return 2*len(f.Index) + 1
	}
	for i, f := range fields {
		beaten := false
		for j, other := range fields {
			beaten = beaten || i != j && other.Key == f.Key && rank(other) <= rank(f)
		}
		if !beaten {
			kept = append(kept, f)
		}
	}
	slices.SortFunc(kept, func(a, b Field) int { return cmp.Compare(a.Key, b.Key) })
	return kept
}
