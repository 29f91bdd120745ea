package patch

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

func mergeLists(base, patch *Node, at place) (*Node, error) {
	if slices.ContainsFunc(patch.items, func(item *Node) bool { return item.identity(at.key) != "" }) {
		return mergeByKey(base, patch, at)
	}
	strict := at
	// A list of scalars is one value, so the winner's is taken whole.
	strict.patchWins = at.patchWins && patch.tags.strategy == "" && !patch.allScalars()
	merged, err := mergeByIndex(base, patch, strict)
	switch {
	case err == nil:
		return merged, nil
	case at.patchWins:
		return patch, nil
	case patch.tags.key != "" && base.allScalars() && patch.allScalars():
		return union(base, patch), nil
	}
	return nil, err
}

// mergeByIndex unifies item by item. The object's list can always grow.
func mergeByIndex(base, patch *Node, at place) (*Node, error) {
	// Under a key, items that the patch does not mention stay.
	keyed := at.key != "" && (len(patch.items) == 0 && patch.tags.strategy == "" || !patch.allScalars())
	if len(patch.items) < len(base.items) && patch.rest == nil && !keyed {
		return nil, fmt.Errorf("%s has %d items and the patch has %d; put // +patchKey=FIELD above the list in the patch to "+
			"merge them, or // +patchStrategy=replace to replace them", at.path, len(base.items), len(patch.items))
	}
	out := &Node{shape: list, items: make([]*Node, max(len(base.items), len(patch.items))), rest: base.rest}
	if patch.rest != nil && patch.rest.shape == object {
		out.rest = patch.rest
		if base.rest != nil {
			if both, err := merge(base.rest, patch.rest, at); err == nil {
				out.rest = both
			}
		}
	}
	for i := range out.items {
		var err error
		if out.items[i], err = mergeItems(base.item(i), patch.item(i), at.index(i)); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// mergeByKey merges items that have one key, and appends the patch's others. Of two in the patch with one key, the last
// counts.
func mergeByKey(base, patch *Node, at place) (*Node, error) {
	positions := make(map[string]int, len(base.items))
	for i, item := range slices.Backward(base.items) {
		positions[item.identity(at.key)] = i
	}
	last := make(map[string]int, len(patch.items))
	for i, item := range patch.items {
		last[item.identity(at.key)] = i
	}
	out := &Node{shape: list, items: slices.Clone(base.items), rest: base.rest}
	for i, item := range patch.items {
		identity := item.identity(at.key)
		if identity != "" && last[identity] != i {
			continue
		}
		position, found := positions[identity]
		if !found || identity == "" {
			position = len(out.items)
			out.items = append(out.items, base.rest)
		} else if patch.tags.strategy == retainKeys {
			out.items[position] = nil
		}
		var err error
		if out.items[position], err = mergeItems(out.items[position], item, at.index(position)); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func mergeItems(base, patch *Node, at place) (*Node, error) {
	switch {
	case base == nil:
		return patch, nil
	case patch == nil:
		return base, nil
	}
	return merge(base, patch, at)
}

func union(base, patch *Node) *Node {
	out := &Node{shape: list, items: slices.Clone(base.items), rest: base.rest}
	seen := make(map[any]bool, len(base.items))
	for _, item := range base.items {
		seen[item.scalar] = true
	}
	for _, item := range patch.items {
		if !seen[item.scalar] {
			seen[item.scalar] = true
			out.items = append(out.items, item)
		}
	}
	return out
}

func (n *Node) item(i int) *Node {
	if i < len(n.items) {
		return n.items[i]
	}
	return n.rest
}

func (n *Node) allScalars() bool {
	return !slices.ContainsFunc(n.items, func(item *Node) bool { return item.shape != scalar })
}

// identity is what an item has at keys such as "port,protocol" or "secretRef.name". It is empty if it has none of them.
func (n *Node) identity(keys string) string {
	if keys == "" {
		return ""
	}
	var values []any
	found := false
	for key := range strings.SplitSeq(keys, ",") {
		field := n
		for name := range strings.SplitSeq(key, ".") {
			if field != nil {
				field = field.fields[name]
			}
		}
		var value any
		if field != nil && field.shape == scalar {
			value, found = field.scalar, true
		}
		values = append(values, value)
	}
	text, err := json.Marshal(values)
	if !found || err != nil {
		return ""
	}
	return string(text)
}
