package compare

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Variation is how a field differs between two runs of the same schedule.
type Variation string

// The variations.
const (
	// Value is a scalar that differs, such as a generated password.
	Value Variation = "its value"
	// Order is a list or a text with the same parts in another order, as from iterating over a map.
	Order Variation = "its order"
	// Keys is a map or keyed list with as many entries under other keys, such as random identifiers.
	Keys Variation = "its keys"
)

// Field is a path in the objects that a state has under one name.
type Field struct{ Object, Path string }

func (f Field) String() string { return f.Object + " " + f.Path }

// Noise is what comparisons of states leave out: the order of keyed lists, ignored fields, and what it has learnt to vary.
type Noise struct {
	Ignored Ignored
	Varying map[Field]Variation
}

// Clone returns noise that learns separately.
func (n Noise) Clone() Noise { return Noise{n.Ignored, maps.Clone(n.Varying)} }

// Quiet returns the parts of two states that still differ once the noise is taken out.
func (n Noise) Quiet(a, b State) (quietA, quietB State) {
	names := a.Differing(b)
	a, b = n.apply(a.Only(names)), n.apply(b.Only(names))
	names = a.Differing(b)
	return a.Only(names), b.Only(names)
}

// Equal reports whether two states differ only by noise.
func (n Noise) Equal(a, b State) bool {
	a, b = n.Quiet(a, b)
	return len(a)+len(b) == 0
}

func (n Noise) apply(s State) State {
	quiet := State{}
	for name, texts := range s {
		kind, _, _ := strings.Cut(strings.TrimPrefix(name, Outside+" "), " ")
		for _, text := range texts {
			fields, _ := rewrite("", decode(text), func(path string, value any) any {
				if n.Ignored.matches(kind, path) {
					return nil
				}
				return n.Varying[Field{name, path}].hide(value)
			}).(map[string]any)
			quiet.Add(name, fields)
		}
	}
	return quiet
}

func (v Variation) hide(value any) any {
	switch {
	case v == "" || value == nil:
		return value
	case v == Keys:
		return fmt.Sprintf("<%d entries>", len(children("", value)))
	case v == Order:
		return parts(value)
	}
	return "<varies>"
}

// parts returns the sorted items of a list, or words of a text. A Secret's text is in base64.
func parts(value any) (sorted []string) {
	switch value := value.(type) {
	case string:
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(plain) {
			value = string(plain)
		}
		sorted = strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;&[]{}()", r) })
	case []any:
		for _, item := range value {
			text, _ := json.Marshal(item) // Decoded JSON always encodes.
			sorted = append(sorted, string(text))
		}
	}
	slices.Sort(sorted)
	return sorted
}

// Learn takes two ends of the same schedule, and from then on hides how they differ. It returns the fields that are
// new to it. It cannot hide that an object, a field or an item is missing from one, or that a truth value differs.
func (n *Noise) Learn(a, b State) (learnt []Field) {
	if n.Varying == nil {
		n.Varying = map[Field]Variation{}
	}
	quietA, _ := n.Quiet(a, b)
	for name := range quietA {
		for i := 0; i < len(a[name]) && len(a[name]) == len(b[name]); i++ {
			variations("", decode(a[name][i]), decode(b[name][i]), func(path string, v Variation) {
				if known, f := n.Varying[Field{name, path}], (Field{name, path}); known == "" || known == Order && v != Order {
					n.Varying[f], learnt = v, append(learnt, f)
				}
			})
		}
	}
	return learnt
}

func variations(path string, a, b any, found func(string, Variation)) {
	if reflect.DeepEqual(a, b) || reflect.TypeOf(a) != reflect.TypeOf(b) {
		return
	}
	list, _ := a.([]any)
	inA, inB := children(path, a), children(path, b)
	_, isBool := a.(bool)
	switch sorted := parts(a); {
	case isBool || a == "True" || a == "False":
	case itemKeys(list) == nil && len(sorted) > 1 && slices.Equal(sorted, parts(b)):
		found(path, Order)
	case inA == nil:
		found(path, Value)
	case len(inA) == len(inB) && !maps.EqualFunc(inA, inB, func(_, _ any) bool { return true }):
		found(path, Keys)
	default:
		for childPath, child := range inA {
			variations(childPath, child, inB[childPath], found)
		}
	}
}

// Changes counts how often a field gets another value over the versions of an object.
func Changes(versions []*unstructured.Unstructured, path string) (changes int) {
	var last any
	for _, obj := range versions {
		value := valueAt("", obj.Object, path)
		if value == nil {
			continue
		}
		if last != nil && !reflect.DeepEqual(last, value) {
			changes++
		}
		last = value
	}
	return changes
}
