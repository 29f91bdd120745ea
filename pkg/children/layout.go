package children

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	"github.com/trimtab-dev/trimtab/pkg/internal/jsonfields"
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
	name                        string
	index                       []int
	omitEmpty, omitZero, quoted bool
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
		for _, field := range jsonfields.Of(t) {
			l.fields = append(l.fields, layoutOfField(field))
		}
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

func layoutOfField(f jsonfields.Field) fieldLayout {
	inner := f.Type
	if inner.Kind() == reflect.Pointer {
		inner = inner.Elem()
	}
	scalar := reflect.Bool <= inner.Kind() && inner.Kind() <= reflect.Float64 || inner.Kind() == reflect.String
	return fieldLayout{
		name: f.Key, index: f.Index, layout: lazyLayout(f.Type),
		omitEmpty: slices.Contains(f.Options, "omitempty"), omitZero: slices.Contains(f.Options, "omitzero"),
		quoted:  scalar && slices.Contains(f.Options, "string") && !writesItself(inner),
		ownZero: f.IsExported() && (implements[zeroer](f.Type) || implements[zeroer](reflect.PointerTo(f.Type))),
	}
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
