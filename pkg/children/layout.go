package children

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// layout is how encoding/json writes a Go type.
type layout struct {
	// custom is set for a type that writes itself.
	custom bool
	// fields are those of a struct, with embedded ones inlined, by name.
	fields []fieldLayout
	// elem is that of a pointer, a list or a map. It is worked out on first use, since a type may contain itself.
	elem func() *layout
}

type fieldLayout struct {
	name                                string
	index                               []int
	tagged, omitEmpty, omitZero, quoted bool
	// ownZero is set if the field's type has a method that decides for omitzero.
	ownZero bool
	layout  func() *layout
}

type zeroer interface{ IsZero() bool }

// layouts maps each reflect.Type to its *layout.
var layouts sync.Map

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{custom: t == reflect.TypeFor[json.Number]() || writesItself(t)}
	switch t.Kind() {
	case reflect.Struct:
		l.fields = dominant(fieldsIn(t, nil, nil))
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		l.elem = lazyLayout(t.Elem())
	}
	layouts.Store(t, l)
	return l
}

func writesItself(t reflect.Type) bool {
	return implements[json.Marshaler](reflect.PointerTo(t)) || implements[encoding.TextMarshaler](reflect.PointerTo(t))
}

func implements[I any](t reflect.Type) bool { return t.Implements(reflect.TypeFor[I]()) }

func lazyLayout(t reflect.Type) func() *layout {
	return sync.OnceValue(func() *layout { return layoutOf(t) })
}

// fieldsIn lists the fields of a struct that lies at index, within the outer ones.
func fieldsIn(t reflect.Type, index []int, outer []reflect.Type) (fields []fieldLayout) {
	if slices.Contains(outer, t) {
		return nil
	}
	for field := range t.Fields() {
		tag, inner := field.Tag.Get("json"), field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		options, at := strings.Split(tag, ","), slices.Concat(index, field.Index)
		name, options := options[0], options[1:]
		switch embedded := field.Anonymous && inner.Kind() == reflect.Struct; {
		case tag == "-":
		case embedded && name == "":
			fields = append(fields, fieldsIn(inner, at, append(outer, t))...)
		case embedded || field.IsExported():
			scalar := reflect.Bool <= inner.Kind() && inner.Kind() <= reflect.Float64 || inner.Kind() == reflect.String
			fields = append(fields, fieldLayout{
				name: cmp.Or(name, field.Name), index: at, tagged: name != "", layout: lazyLayout(field.Type),
				omitEmpty: slices.Contains(options, "omitempty"), omitZero: slices.Contains(options, "omitzero"),
				quoted:  scalar && slices.Contains(options, "string") && !writesItself(inner),
				ownZero: field.IsExported() && (implements[zeroer](field.Type) || implements[zeroer](reflect.PointerTo(field.Type))),
			})
		}
	}
	return fields
}

// dominant keeps, of the fields that share a name, the least deeply embedded, then the tagged one, and in a tie none.
func dominant(fields []fieldLayout) (kept []fieldLayout) {
	rank := func(f fieldLayout) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	for i, f := range fields {
		beaten := false
		for j, other := range fields {
			beaten = beaten || i != j && other.name == f.name && rank(other) <= rank(f)
		}
		if !beaten {
			kept = append(kept, f)
		}
	}
	slices.SortFunc(kept, func(a, b fieldLayout) int { return cmp.Compare(a.name, b.name) })
	return kept
}

// unset reports whether a field has what Go gives one that was never set. Applying that would make the field ours: a
// targetPort of 0, say, which the server defaults, or an empty struct that another fills.
//
// A pointer is always meant, and so is a value that its type does not make optional. In a built-in kind an empty string
// never is, since the server cannot tell it from none.
func (f *fieldLayout) unset(v reflect.Value, builtIn bool) bool {
	switch kind := v.Kind(); {
	case (f.omitEmpty || builtIn && kind == reflect.String) && v.IsZero():
		return true
	case f.omitEmpty && (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		return true
	case f.omitZero && f.ownZero:
		return saysZero(v)
	}
	return f.omitZero && v.IsZero()
}

// saysZero asks a value whose type, or a pointer to it, is a zeroer.
func saysZero(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return true
	}
	self, ok := reflect.TypeAssert[zeroer](v)
	if !ok {
		self, _ = reflect.TypeAssert[zeroer](pointerTo(v))
	}
	return self.IsZero()
}

func pointerTo(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v.Addr()
	}
	copied := reflect.New(v.Type())
	copied.Elem().Set(v)
	return copied
}
