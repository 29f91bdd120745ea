package revision

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/pkg/children"
)

// unnamedEntry is at index in its list, and is named after position.
type unnamedEntry struct {
	kind            string
	object          map[string]any
	index, position int
	// origin, in a binding's snapshot, is the same entry in the Application's revision, if that is known.
	origin *unnamedEntry
}

func (e *unnamedEntry) equals(other *unnamedEntry) bool {
	return reflect.DeepEqual(e.object, other.object)
}

// pairs has each entry's earlier self.
type pairs map[*unnamedEntry]*unnamedEntry

// follow gives each entry of one kind the position of its earlier or former self, and each new one a free position. It
// reports false if that would be a guess.
func follow(was, now, former []*unnamedEntry) bool {
	earlier, traced := pairByOrigin(was, now)
	if !traced {
		var ok bool
		if earlier, ok = pairByContent(was, now); !ok {
			return false
		}
	}
	taken := map[int]bool{}
	for _, old := range was {
		taken[old.position] = true
	}
	for _, e := range now {
		if old := earlier[e]; old != nil && (traced || e.equals(old)) {
			continue
		}
		if i := slices.IndexFunc(former, func(old *unnamedEntry) bool { return !taken[old.position] && e.equals(old) }); i >= 0 {
			earlier[e], taken[former[i].position] = former[i], true
		}
	}
	// A new entry must not get the data that was retained for another.
	for _, old := range former {
		taken[old.position] = taken[old.position] || children.IsRetained(&unstructured.Unstructured{Object: old.object})
	}
	for _, e := range now {
		if old := earlier[e]; old != nil {
			e.position = old.position
			continue
		}
		for taken[e.position] {
			e.position++
		}
		taken[e.position] = true
	}
	return true
}

// pairByOrigin pairs the entries that are one object to the Application. It reports false unless every origin is known.
func pairByOrigin(was, now []*unnamedEntry) (pairs, bool) {
	if slices.ContainsFunc(slices.Concat(was, now), func(e *unnamedEntry) bool { return e.origin == nil }) {
		return nil, false
	}
	earlier := pairs{}
	for _, e := range now {
		if i := slices.IndexFunc(was, func(old *unnamedEntry) bool { return old.origin.position == e.origin.position }); i >= 0 {
			earlier[e] = was[i]
		}
	}
	return earlier, true
}

// pairByContent reports false if the entries do not tell which became which.
func pairByContent(was, now []*unnamedEntry) (pairs, bool) {
	// An unchanged entry is itself, wherever it has moved.
	earlier := pairs{}
	gone := slices.Clone(was)
	var added []*unnamedEntry
	for i, e := range now {
		if len(was) == len(now) && e.equals(was[i]) {
			earlier[e], gone = was[i], slices.DeleteFunc(gone, func(old *unnamedEntry) bool { return old == was[i] })
		}
	}
	for _, e := range now {
		if earlier[e] != nil {
			continue
		}
		if i := slices.IndexFunc(gone, e.equals); i >= 0 {
			earlier[e] = gone[i]
			gone = slices.Delete(gone, i, i+1)
		} else {
			added = append(added, e)
		}
	}
	switch {
	case len(added) == 0:
		// Of two equal entries, either may be the one that was removed.
		return earlier, !slices.ContainsFunc(gone, func(old *unnamedEntry) bool { return slices.ContainsFunc(now, old.equals) })
	case len(gone) == len(added):
		// They have been edited, provided that nothing has also changed places.
		for i, e := range added {
			earlier[e] = gone[i]
		}
		return earlier, !shifted(gone, added) && slices.IsSortedFunc(now, func(a, b *unnamedEntry) int { return earlier[a].index - earlier[b].index })
	}
	return earlier, len(gone) == 0
}

// shifted reports whether an edited entry is more like another earlier one than like the one in its place.
func shifted(was, now []*unnamedEntry) bool {
	earlier := make([]sets.Set[string], len(was))
	for i, old := range was {
		earlier[i] = sets.New(fieldsOf("", old.object)...)
	}
	for i, e := range now {
		fields := sets.New(fieldsOf("", e.object)...)
		own := fields.SymmetricDifference(earlier[i]).Len()
		if slices.ContainsFunc(earlier, func(other sets.Set[string]) bool { return fields.SymmetricDifference(other).Len() < own }) {
			return true
		}
	}
	return false
}

// fieldsOf lists the fields of a decoded value as PATH=VALUE.
func fieldsOf(path string, value any) (fields []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			fields = append(fields, fieldsOf(path+"."+key, inner)...)
		}
	case []any:
		for _, inner := range value {
			fields = append(fields, fieldsOf(path+"[]", inner)...)
		}
	default:
		return []string{fmt.Sprint(path, "=", value)}
	}
	return fields
}
