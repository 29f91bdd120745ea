package fields

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Drift returns the desired fields that are no longer owned: whoever changes or removes a field takes it out of its
// manager's set. Values are compared only within an atomic map, so the server's defaults and normal forms are no drift.
// Nulls are skipped. The fields whose values differ come first.
//
// A set that came from an update owns a list even after each of its items was taken, so with updated set, the values
// of lists are compared too.
func Drift(owned *Set, desired, live Object, updated bool) []Path {
	d := drift{updated: updated}
	d.object(make(Path, 0, 16), owned, desired, live)
	slices.SortFunc(d.changed, Path.Compare)
	slices.SortFunc(d.taken, Path.Compare)
	return append(d.changed, d.taken...)
}

type drift struct {
	updated        bool
	changed, taken []Path
}

func (d *drift) report(path Path, same bool) {
	if same {
		d.taken = append(d.taken, slices.Clone(path))
	} else {
		d.changed = append(d.changed, slices.Clone(path))
	}
}

func (d *drift) object(path Path, owned *Set, desired, live Object) {
	for name, value := range desired {
		step := field(name)
		parts, ours := at(owned, step)
		d.value(append(path, step), parts, ours, value, live[name])
	}
}

func (d *drift) value(path Path, parts *Set, owned bool, desired, live any) {
	// Whoever sets an ignored field within an atomic value comes to own all of it.
	if desired == nil || !owned && hasNull(desired) && within(desired, live) {
		return
	}
	switch desired := desired.(type) {
	case Object:
		stored, _ := live.(Object)
		switch {
		case owned && parts == nil:
			// Either the map is atomic, or each of its keys was taken.
			if !within(desired, live) {
				d.report(path, false)
			}
		case !owned && len(desired) == 0:
			d.report(path, stored != nil && len(stored) == 0)
		default:
			d.object(path, parts, desired, stored)
		}
	case []any:
		stored, _ := live.([]any)
		switch {
		case parts != nil:
			d.items(path, parts, desired, stored)
		case owned && d.updated && !Contains(desired, live):
			d.report(path, false)
		case !owned && len(desired)+len(stored) > 0:
			// An empty list has no owner unless it is atomic. Once it has items, only the server can tell which it is.
			d.report(path, within(desired, live))
		}
	default:
		if !owned {
			d.report(path, within(desired, live))
		}
	}
}

func (d *drift) items(path Path, owned *Set, desired, live []any) {
	key := keyOf(owned)
	for i, j := range key.pair(desired, live) {
		if j < 0 {
			d.report(append(path, key.step(desired[i])), false)
			continue
		}
		step := key.step(live[j])
		parts, ours := at(owned, step)
		d.value(append(path, step), parts, ours, desired[i], live[j])
	}
}

func hasNull(value any) bool {
	switch value := value.(type) {
	case Object:
		for _, item := range value {
			if hasNull(item) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, hasNull)
	}
	return value == nil
}

// within reports whether live has the values of desired, as far as a server would have stored them.
func within(desired, live any) bool {
	return compare(desired, live, func(desired, live []any) bool { return slices.EqualFunc(desired, live, within) })
}

// Contains reports whether live has the values of desired, and perhaps further fields and further objects in its lists.
func Contains(desired, live any) bool {
	return compare(desired, live, func(desired, live []any) bool {
		for _, item := range desired {
			if _, ok := item.(Object); !ok {
				return slices.EqualFunc(desired, live, within)
			}
			if !slices.ContainsFunc(live, func(stored any) bool { return Contains(item, stored) }) {
				return false
			}
		}
		return true
	})
}

func compare(desired, live any, lists func(desired, live []any) bool) bool {
	switch desired := desired.(type) {
	case Object:
		stored, _ := live.(Object)
		for name, value := range desired {
			// The server defaults an empty string. Beside other fields that still match, that is what has happened.
			if (value != "" || len(desired) == 1) && !compare(value, stored[name], lists) {
				return false
			}
		}
		return true
	case []any:
		stored, _ := live.([]any)
		return lists(desired, stored)
	}
	return desired == nil || desired == live || live == nil && reflect.ValueOf(desired).IsZero() || sameQuantity(desired, live)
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
