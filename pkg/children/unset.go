package children

import (
	"encoding/json"
	"reflect"
	"strings"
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
	if !v.IsValid() || reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[json.Marshaler]()) {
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
	for field, value := range v.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			dropUnset(value, encoded, builtIn)
			continue
		}
		if name == "" {
			name = field.Name
		}
		item, present := encoded[name]
		if !present || !field.IsExported() {
			continue
		}
		optional := strings.Contains(options, "omitempty") || builtIn && value.Kind() == reflect.String
		if item == nil || optional && value.IsZero() {
			delete(encoded, name)
		} else {
			dropUnset(value, item, builtIn)
		}
	}
}
