package children

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// dropUnset removes from encoded, which is the JSON of v, what Go writes for fields that were never set. Applying those
// would make them ours: a targetPort of 0, say, which the server defaults, or an empty struct that another fills.
//
// A pointer is always meant, and so is a value that its type does not make optional. In a built-in kind an empty string
// never is, since the server cannot tell it from none.
func dropUnset(v reflect.Value, encoded any, builtIn bool) {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || layoutOf(v.Type()).custom {
		return
	}
	switch encoded := encoded.(type) {
	case []any:
		for i, item := range encoded {
			dropUnset(v.Index(i), item, builtIn)
		}
	case object:
		if v.Kind() == reflect.Struct {
			dropUnsetFields(v, encoded, builtIn)
			return
		}
		for key, value := range v.Seq2() {
			if key.Kind() != reflect.String {
				return
			}
			if value.Kind() == reflect.Slice && value.IsNil() && value.Type().Elem().Kind() == reflect.Uint8 {
				encoded[key.String()] = "" // A key with no bytes is still a key.
			}
			dropUnset(value, encoded[key.String()], builtIn)
		}
	}
}

func dropUnsetFields(v reflect.Value, encoded object, builtIn bool) {
	for _, field := range layoutOf(v.Type()).fields {
		if field.name == "" {
			dropUnset(v.Field(field.index), encoded, builtIn)
			continue
		}
		item, present := encoded[field.name]
		if !present {
			continue
		}
		value := v.Field(field.index)
		optional := field.omitEmpty || builtIn && value.Kind() == reflect.String
		if item == nil || optional && value.IsZero() {
			delete(encoded, field.name)
		} else {
			dropUnset(value, item, builtIn)
		}
	}
}

// layout is how a Go type is written as JSON.
type layout struct {
	// custom is set for a type that writes itself.
	custom bool
	fields []fieldLayout
}

type fieldLayout struct {
	index int
	// name is empty for an embedded struct, whose fields are written inline.
	name      string
	omitEmpty bool
}

// layouts maps each reflect.Type to its *layout, since reading tags costs more than the rest of dropUnset.
var layouts sync.Map

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{custom: reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" && field.Anonymous {
				l.fields = append(l.fields, fieldLayout{index: field.Index[0]})
			} else if field.IsExported() {
				l.fields = append(l.fields, fieldLayout{field.Index[0], cmp.Or(name, field.Name), strings.Contains(options, "omitempty")})
			}
		}
	}
	layouts.Store(t, l)
	return l
}
