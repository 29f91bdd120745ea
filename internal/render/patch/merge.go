package patch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"

	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// The values of +patchStrategy.
const (
	retainKeys     = "retainKeys"
	replace        = "replace"
	open           = "open"
	jsonPatch      = "jsonPatch"
	jsonMergePatch = "jsonMergePatch"
)

// Apply returns base with the patch applied.
func Apply(base, patch *Node) (*Node, error) {
	if patch.shape == unsettled {
		return nil, &UnsettledError{Path: "patch", Value: patch.choice}
	}
	if operations := patch.fields["operations"]; operations != nil && operations.tags.strategy == jsonPatch {
		// CUE gives a comment above "patch: operations: [...]" to the inner field.
		return applyOperations(base, patch)
	}
	if patch.tags.strategy == retainKeys {
		// The patch is never meant to become the whole object.
		whole := *patch
		whole.tags.strategy = open
		patch = &whole
	}
	return merge(base, patch, place{})
}

// place is where a merge is, with what the comments above it ask.
type place struct {
	path data.Path
	// key is the nearest +patchKey, which holds for every list below it.
	key string
	// patchWins settles conflicts.
	patchWins bool
}

func (p place) field(name string) place { p.path = p.path.Field(name); return p }
func (p place) index(i int) place       { p.path = p.path.Index(i); return p }

func (p place) conflict() error {
	return fmt.Errorf("%s already has another value; to replace it, put // +patchStrategy=retainKeys above the field in the patch",
		cmp.Or(p.path, "the object"))
}

func merge(base, patch *Node, at place) (*Node, error) {
	at.key = cmp.Or(patch.tags.key, at.key)
	switch strategy := patch.tags.strategy; {
	case strategy == jsonPatch:
		return applyOperations(base, patch)
	case strategy == jsonMergePatch:
		return applyMergePatch(base, patch)
	case strategy == replace && patch.shape == list, strategy == retainKeys && patch.shape != list:
		return patch, nil
	case strategy == replace, strategy == retainKeys, strategy == open:
		at.patchWins = true
	}

	var merged *Node
	var err error
	switch {
	case base.shape == object && patch.shape == object:
		merged, err = mergeObjects(base, patch, at)
	case base.shape == list && patch.shape == list:
		merged, err = mergeLists(base, patch, at)
	case at.patchWins && patch.shape != unsettled:
		return patch, nil
	case base.shape == scalar && patch.shape == scalar && base.scalar == patch.scalar:
		if base.choice.Exists() {
			return patch, nil
		}
		return base, nil
	default:
		err = at.conflict()
	}
	if err == nil {
		return merged, nil
	}
	if unified := unify(base, patch); unified != nil {
		return unified, nil
	}
	return nil, err
}

func mergeObjects(base, patch *Node, at place) (*Node, error) {
	out := &Node{shape: object, fields: maps.Clone(base.fields)}
	for _, name := range slices.Sorted(maps.Keys(patch.fields)) {
		field := patch.fields[name]
		// Charts often leave a key with nothing after it, which Kubernetes takes for an absent one.
		old := base.fields[name]
		if old != nil && old.isNull() {
			old = nil
		}
		if old == nil && field.tags.strategy == jsonMergePatch {
			old = &Node{shape: object} // its nulls are deletions, not values
		}
		if old != nil {
			var err error
			if field, err = merge(old, field, at.field(name)); err != nil {
				return nil, err
			}
		}
		out.fields[name] = field
	}
	return out, nil
}

func (n *Node) isNull() bool { return n.shape == scalar && n.scalar == nil && !n.choice.Exists() }

// unify leaves it to CUE where either side is a type or a choice. It returns nil if they conflict.
func unify(a, b *Node) *Node {
	if !a.choice.Exists() {
		a, b = b, a
	}
	if !a.choice.Exists() {
		return nil
	}
	if a.shape == unsettled && a.choice.IncompleteKind() == cue.TopKind && a.choice.Err() == nil {
		return b
	}
	other := b.choice
	if !other.Exists() {
		other = data.Encode(cuecontext.New(), b.Settled())
	}
	unified := a.choice.Unify(other)
	if unified.Validate() != nil {
		return nil
	}
	return FromOutput(unified)
}
