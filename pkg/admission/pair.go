package admission

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
)

const (
	added = -1
	// maxComparisons bounds the search for similar elements. Past it, only those at the same index are compared.
	maxComparisons = 1 << 14
)

// pairing says which element of a list became which.
type pairing struct {
	before, after []any
	origin        []int  // for each of after, its index in before, or added
	kept          []bool // for each of before
}

// pairElements infers a pairing from the strongest evidence first: equality, then the name, then likeness.
func pairElements(before, after []any) pairing {
	p := pairing{before, after, slices.Repeat([]int{added}, len(after)), make([]bool, len(before))}
	if len(before) == len(after) {
		for i := range before {
			if reflect.DeepEqual(before[i], after[i]) {
				p.pair(i, i)
			}
		}
	}
	p.byKey(func(element any) string {
		data, _ := json.Marshal(element) // it was decoded from JSON
		return string(data)
	})
	p.byKey(nameOf)
	p.byLikeness()
	return p
}

func (p pairing) pair(i, j int) { p.kept[i], p.origin[j] = true, i }

// byKey pairs, in order, the remaining elements that have the same key, unless it is empty.
func (p pairing) byKey(key func(any) string) {
	free := map[string][]int{}
	for i, element := range p.before {
		if !p.kept[i] {
			k := key(element)
			free[k] = append(free[k], i)
		}
	}
	for j, element := range p.after {
		if p.origin[j] != added {
			continue
		}
		if k := key(element); k != "" && len(free[k]) > 0 {
			p.pair(free[k][0], j)
			free[k] = free[k][1:]
		}
	}
}

func (p pairing) byLikeness() {
	var gone, come []int
	for i, kept := range p.kept {
		if !kept {
			gone = append(gone, i)
		}
	}
	for j, i := range p.origin {
		if i == added {
			come = append(come, j)
		}
	}
	type candidate struct{ i, j, score int }
	var candidates []candidate
	for _, j := range come {
		rivals := gone
		if len(gone)*len(come) > maxComparisons {
			if j >= len(p.before) {
				break
			}
			rivals = []int{j}
		}
		for _, i := range rivals {
			if score := likeness(p.before[i], p.after[j], i == j && len(p.before) == len(p.after)); score > 0 {
				candidates = append(candidates, candidate{i, j, score})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for _, c := range candidates {
		if !p.kept[c.i] && p.origin[c.j] == added {
			p.pair(c.i, c.j)
		}
	}
}

// likeness is positive if after may be an edit of before. Equal fields count for more than being in the same place.
// Elements with different names are different things, unless the name is all that changed.
func likeness(before, after any, samePlace bool) int {
	old, _ := before.(map[string]any)
	object, _ := after.(map[string]any)
	equal := 0
	for key, value := range object {
		if was, had := old[key]; had && reflect.DeepEqual(was, value) {
			equal++
		}
	}
	if nameOf(before) != nameOf(after) && equal < max(len(old), len(object))-1 {
		return 0
	}
	if samePlace {
		return 2*equal + 1
	}
	return 2 * equal
}

func nameOf(element any) string {
	object, _ := element.(map[string]any)
	name, _ := object["name"].(string)
	return name
}
