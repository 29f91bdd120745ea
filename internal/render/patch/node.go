package patch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"github.com/trimtab-dev/trimtab/internal/render/data"
)

type shape int

const (
	unsettled shape = iota // a type, a choice with no default, or an expression that lacks an input
	scalar
	object
	list
)

// Node is JSON that remembers which of its parts CUE left open.
type Node struct {
	shape  shape
	scalar any
	fields map[string]*Node
	items  []*Node
	// rest is the T of [...T]. It is nil for a closed list.
	rest *Node
	// choice exists if the node is unsettled, or is only the default of this value.
	choice cue.Value
	tags   tags
}

// tags are the +patchKey and +patchStrategy comments of a field.
type tags struct{ key, strategy string }

// FromData wraps decoded JSON, all of which is settled.
func FromData(value any) *Node {
	switch value := value.(type) {
	case map[string]any:
		n := &Node{shape: object, fields: make(map[string]*Node, len(value))}
		for name, field := range value {
			n.fields[name] = FromData(field)
		}
		return n
	case []any:
		n := &Node{shape: list, items: make([]*Node, len(value))}
		for i, item := range value {
			n.items[i] = FromData(item)
		}
		return n
	}
	return &Node{shape: scalar, scalar: data.Normal(value)}
}

// FromOutput reads an object that a template made.
func FromOutput(v cue.Value) *Node { return read(v, false, 0) }

// FromPatch reads a patch with its comments.
func FromPatch(v cue.Value) *Node { return read(v, true, 0) }

// FromMember reads one of a struct's patches, which takes the struct's comments where it has none of its own.
func FromMember(patches, member cue.Value) *Node {
	n, above := FromPatch(member), tagsOf(patches)
	n.tags = tags{cmp.Or(n.tags.key, above.key), cmp.Or(n.tags.strategy, above.strategy)}
	return n
}

// maxRests bounds the nesting of [...T], where T may be recursive.
const maxRests = 4

func read(v cue.Value, comments bool, rests int) *Node {
	n := &Node{}
	if comments {
		n.tags = tagsOf(v)
	}
	if v.Kind() == cue.BottomKind {
		n.choice = v
		v, _ = v.Default()
	}
	switch v.Kind() {
	case cue.BottomKind:
	case cue.StructKind:
		fields, err := v.Fields()
		if err != nil {
			n.choice = v
			break
		}
		n.shape, n.fields = object, map[string]*Node{}
		for fields.Next() {
			n.fields[fields.Selector().Unquoted()] = read(fields.Value(), comments, rests)
		}
	case cue.ListKind:
		items, err := v.List()
		if err != nil {
			n.choice = v
			break
		}
		n.shape = list
		for items.Next() {
			n.items = append(n.items, read(items.Value(), comments, rests))
		}
		if rests < maxRests && v.Allows(cue.AnyIndex) {
			if rest := v.LookupPath(cue.MakePath(cue.AnyIndex)); rest.Exists() {
				n.rest = read(rest, comments, rests+1)
			}
		}
	default:
		value, err := scalarOf(v)
		if err != nil {
			n.choice = v
			break
		}
		n.shape, n.scalar = scalar, value
	}
	return n
}

func scalarOf(v cue.Value) (any, error) {
	if v.Kind() == cue.StringKind {
		return v.String()
	}
	text, err := v.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return data.Decode(text)
}

func tagsOf(v cue.Value) tags {
	var t tags
	for _, group := range v.Doc() {
		for _, comment := range group.List {
			name, value, _ := strings.Cut(strings.TrimPrefix(comment.Text, "//"), "=")
			if value = strings.TrimSpace(value); strings.ContainsAny(strings.ReplaceAll(value, ", ", ","), " \t") {
				continue // prose about a tag
			}
			switch strings.TrimSpace(name) {
			case "+patchKey":
				t.key = strings.ReplaceAll(value, " ", "")
			case "+patchStrategy":
				t.strategy = value
			}
		}
	}
	return t
}

// UnsettledError is a field that has no value.
type UnsettledError struct {
	Path data.Path
	// Value is what CUE has in its place. It may hold properties.
	Value cue.Value
}

func (e *UnsettledError) Error() string { return fmt.Sprintf("%s has no value", e.Path) }

// Data returns the node as decoded JSON with defaults taken, or an [*UnsettledError].
func (n *Node) Data() (any, error) {
	if err := n.unsettled(); err != nil {
		return nil, err
	}
	return n.Settled(), nil
}

func (n *Node) unsettled() *UnsettledError {
	if n.shape == unsettled {
		return &UnsettledError{Value: n.choice}
	}
	for _, name := range slices.Sorted(maps.Keys(n.fields)) {
		if err := n.fields[name].unsettled(); err != nil {
			err.Path = data.Path("").Field(name).Join(err.Path)
			return err
		}
	}
	for i, item := range n.items {
		if err := item.unsettled(); err != nil {
			err.Path = data.Path("").Index(i).Join(err.Path)
			return err
		}
	}
	return nil
}

// Settled is like [Node.Data], but leaves out the fields that have no value yet.
func (n *Node) Settled() any {
	switch n.shape {
	case object:
		out := make(map[string]any, len(n.fields))
		for name, field := range n.fields {
			if field.shape != unsettled {
				out[name] = field.Settled()
			}
		}
		return out
	case list:
		out := make([]any, len(n.items))
		for i, item := range n.items {
			out[i] = item.Settled()
		}
		return out
	}
	return n.scalar
}

// Field returns a field of an object, or nil.
func (n *Node) Field(name string) *Node { return n.fields[name] }

func (n *Node) json() ([]byte, error) {
	value, err := n.Data()
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
