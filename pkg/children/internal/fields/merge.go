package fields

import (
	"maps"
	"slices"
)

// Merger does on the client what a server-side apply does, for the updates that the server cannot make from one.
type Merger struct {
	// Owned is the applier's fields, and Others is every other manager's.
	Owned, Others *Set
	// Remove is asked about each live value that is neither desired nor owned. If it is nil, they all stay.
	Remove func(Path) bool
}

// Merge returns live with the desired values, and without those that are owned and no longer desired. It changes
// neither argument, and shares values with both.
func (m Merger) Merge(desired, live Object) Object {
	return m.object(nil, m.Owned, m.Others, desired, live)
}

func (m Merger) object(path Path, owned, others *Set, desired, live Object) Object {
	merged := Object{}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		if _, ok := desired[name]; !ok {
			if value, stays := m.undesired(append(path, field(name)), owned, others, live[name]); stays {
				merged[name] = value
			}
		}
	}
	for name, value := range desired {
		merged[name] = m.value(append(path, field(name)), owned, others, value, live[name])
	}
	return merged
}

// value and undesired take the sets of the parent, and the path of the value itself.
func (m Merger) value(path Path, owned, others *Set, desired, live any) any {
	step := path[len(path)-1]
	ourParts, ours := at(owned, step)
	theirParts, theirs := at(others, step)
	divided := ourParts != nil || theirParts != nil
	switch desired := desired.(type) {
	case Object:
		// A map that nobody owns holds defaults.
		if stored, ok := live.(Object); ok && (divided || !ours && !theirs) {
			return m.object(path, ourParts, theirParts, desired, stored)
		}
	case []any:
		if stored, ok := live.([]any); ok && divided {
			return m.items(path, ourParts, theirParts, desired, stored)
		}
	}
	return desired
}

func (m Merger) items(path Path, owned, others *Set, desired, live []any) []any {
	key := keyOf(owned, others)
	pairs, merged := key.pair(desired, live), slices.Clone(desired)
	for i, j := range pairs {
		if j >= 0 {
			merged[i] = m.value(append(path, key.step(live[j])), owned, others, desired[i], live[j])
		}
	}
	for j, item := range live {
		if !slices.Contains(pairs, j) {
			if value, stays := m.undesired(append(path, key.step(item)), owned, others, item); stays {
				merged = append(merged, value)
			}
		}
	}
	return merged
}

func (m Merger) undesired(path Path, owned, others *Set, live any) (value any, stays bool) {
	step := path[len(path)-1]
	if _, ours := at(owned, step); ours {
		parts, theirs := at(others, step)
		if !theirs {
			return nil, false
		}
		live = extract(parts, live)
	}
	return live, m.Remove == nil || !m.Remove(path)
}

// extract returns the parts of a value that a set has, or all of it for a nil set.
func extract(parts *Set, live any) any {
	if parts == nil {
		return live
	}
	switch live := live.(type) {
	case Object:
		kept := Object{}
		for name, value := range live {
			if inner, owned := at(parts, field(name)); owned {
				kept[name] = extract(inner, value)
			}
		}
		return kept
	case []any:
		key, kept := keyOf(parts), []any{}
		for _, item := range live {
			inner, owned := at(parts, key.step(item))
			if !owned {
				continue
			}
			value := extract(inner, item)
			if obj, ok := value.(Object); ok && inner != nil {
				for _, name := range key {
					if part := item.(Object)[name]; part != nil {
						obj[name] = part
					}
				}
			}
			kept = append(kept, value)
		}
		return kept
	}
	return live
}
