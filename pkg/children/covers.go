package children

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

func child(parent object, key string) object {
	value, _ := parent[key].(object)
	return value
}

func coversField(owned object, field string, desired, live any) bool {
	if inner, ok := owned["f:"+field].(object); ok {
		return covers(inner, desired, live)
	}
	// An empty list has no node unless it is atomic. Once it has items, only the server can tell which it is.
	list, isList := desired.([]any)
	return desired == nil || isList && len(list) == 0 && isZero(live)
}

// covers reports whether a node of managedFields has all of a desired value. It needs no schema: the node shows how the
// server has divided the value.
func covers(owned object, desired, live any) bool {
	whole := len(owned) == 0 || len(owned) == 1 && owned["."] != nil
	switch desired := desired.(type) {
	case object:
		if whole {
			// Either the map is atomic, or each of its keys was taken from us.
			return within(desired, live)
		}
		stored, _ := live.(object)
		for field, value := range desired {
			if !coversField(owned, field, value, stored[field]) {
				return false
			}
		}
	case []any:
		return whole || coversItems(owned, desired, live)
	}
	return true
}

// coversItems matches each desired item with the node of its key. A key may have a field that the server defaulted, such
// as a port's protocol, so the items that spell out most of their key choose first.
func coversItems(owned object, desired []any, live any) bool {
	type node struct {
		key    any
		fields object
	}
	var nodes []node
	for name, fields := range owned {
		var n node
		if (strings.HasPrefix(name, "k:") || strings.HasPrefix(name, "v:")) && kjson.Unmarshal([]byte(name[2:]), &n.key) == nil {
			n.fields, _ = fields.(object)
			nodes = append(nodes, n)
		}
	}
	stored, _ := live.([]any)
	pending := slices.Clone(desired)
	for _, exact := range []bool{true, false} {
		pending = slices.DeleteFunc(pending, func(item any) bool {
			i := slices.IndexFunc(nodes, func(n node) bool {
				if !hasKey(item, n.key, exact) {
					return false
				}
				at := slices.IndexFunc(stored, func(s any) bool { return hasKey(s, n.key, false) })
				return at >= 0 && covers(n.fields, item, stored[at])
			})
			if i >= 0 {
				nodes = slices.Delete(nodes, i, i+1)
			}
			return i >= 0
		})
	}
	return len(pending) == 0
}

func hasKey(item, key any, exact bool) bool {
	fields, isMap := key.(object)
	values, ok := item.(object)
	if !isMap || !ok {
		return reflect.DeepEqual(item, key)
	}
	for name, want := range fields {
		if got, given := values[name]; (given || exact) && !reflect.DeepEqual(got, want) {
			return false
		}
	}
	return true
}

// within reports whether live has the values of desired, as far as a server would have stored them.
func within(desired, live any) bool {
	switch desired := desired.(type) {
	case object:
		stored, _ := live.(object)
		for field, value := range desired {
			// The server defaults an empty string. Beside other fields that still match, that is what has happened.
			if (value != "" || len(desired) == 1) && !within(value, stored[field]) {
				return false
			}
		}
		return true
	case []any:
		stored, _ := live.([]any)
		return slices.EqualFunc(desired, stored, within)
	}
	return desired == nil || desired == live || live == nil && isZero(desired) || sameQuantity(desired, live)
}

func isZero(value any) bool {
	list, isList := value.([]any)
	return value == nil || isList && len(list) == 0 || reflect.ValueOf(value).IsZero()
}

func sameQuantity(a, b any) bool {
	parse := func(value any) (q resource.Quantity, ok bool) {
		text, err := json.Marshal(value)
		// Parsing a huge exponent takes for ever.
		ok = err == nil && value != nil && len(text) < 24 && !strings.ContainsAny(string(text), "eE") && q.UnmarshalJSON(text) == nil
		return q, ok
	}
	x, okA := parse(a)
	y, okB := parse(b)
	return okA && okB && x.Cmp(y) == 0
}
