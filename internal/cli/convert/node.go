package convert

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// node is a field of the input, present or not. Converters read only through nodes, which record what was taken, so
// that sweep can report the rest: a field that nobody thought of is a finding, never a silent loss.
type node struct {
	// owner is whose conversion this is. It is not doc's source if doc is a Policy or a Workflow that it refers to.
	owner  *source
	doc    *manifest.Document
	parent *node
	key    string
	value  any
	mark   *mark
}

// mark mirrors a value. One that is not taken is accounted for by its children, if any were looked at.
type mark struct {
	taken    bool
	children map[string]*mark
}

func (n node) child(key string, value any) node {
	if n.mark.children == nil {
		n.mark.children = map[string]*mark{}
	}
	if n.mark.children[key] == nil {
		n.mark.children[key] = &mark{}
	}
	return node{owner: n.owner, doc: n.doc, parent: &n, key: key, value: value, mark: n.mark.children[key]}
}

// get descends through maps, and takes nothing.
func (n node) get(keys ...string) node {
	for _, key := range keys {
		n = n.child(key, peek[map[string]any](n, "a map")[key])
	}
	return n
}

// or returns n if it is present, and otherwise its alternative.
func (n node) or(other node) node {
	if n.present() {
		return n
	}
	return other
}

func (n node) items() []node {
	var out []node
	for i, item := range peek[[]any](n, "a list") {
		out = append(out, n.child(strconv.Itoa(i), item))
	}
	return out
}

// fields returns a map's entries in the order of their keys.
func (n node) fields() []node {
	var out []node
	for _, key := range slices.Sorted(maps.Keys(peek[map[string]any](n, "a map"))) {
		out = append(out, n.get(key))
	}
	return out
}

func (n node) present() bool { return n.value != nil }

// empty reports whether leaving n out loses nothing.
func (n node) empty() bool {
	switch v := n.value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return n.value == nil || n.value == ""
}

// take accounts for n and everything under it.
func (n node) take() any {
	n.mark.taken = true
	return n.value
}

func peek[T any](n node, want string) T {
	value, ok := n.value.(T)
	// A parameter in place of a map or a list stays unused, which is reported.
	if _, set := n.value.(*site); !ok && !set && n.present() {
		n.invalid("must be %s", want)
	}
	return value
}

func read[T any](n node, want string) T {
	n.take()
	return peek[T](n, want)
}

func (n node) text() string           { return read[string](n, "a string") }
func (n node) flag() bool             { return read[bool](n, "true or false") }
func (n node) number() int64          { return read[int64](n, "a whole number") }
func (n node) object() map[string]any { return read[map[string]any](n, "a map") }

func (n node) required() string {
	if n.empty() {
		n.invalid("is required")
	}
	return n.text()
}

func (n node) texts() []string {
	var out []string
	for _, item := range n.items() {
		out = append(out, item.text())
	}
	return out
}

func (n node) textMap() map[string]string {
	out := map[string]string{}
	for _, field := range n.fields() {
		out[field.key] = field.text()
	}
	return out
}

func (n node) steps() []string {
	if n.parent == nil {
		return nil
	}
	return append(n.parent.steps(), n.key)
}

func (n node) path() string {
	if n.parent == nil {
		return ""
	}
	if _, inList := n.parent.value.([]any); inList || strings.ContainsAny(n.key, ". ") {
		return n.parent.path() + "[" + n.key + "]"
	}
	return strings.TrimPrefix(n.parent.path()+"."+n.key, ".")
}

// report records a finding at n, and takes nothing.
func (n node) report(severity Severity, format string, args ...any) {
	f := Finding{
		Severity: severity, File: n.doc.File, Line: n.doc.LineOf(n.steps()...),
		Document: n.owner.String(), Path: n.path(), Message: fmt.Sprintf(format, args...),
	}
	if !n.owner.reported[f] {
		n.owner.reported[f] = true
		n.owner.findings = append(n.owner.findings, f)
	}
}

// drop takes n, and says why it is not carried over unless it is empty.
func (n node) drop(severity Severity, format string, args ...any) {
	if n.take(); !n.empty() {
		n.report(severity, format, args...)
	}
}

// invalid makes the whole input unusable. Only a document's first fault is kept, since others follow from it.
func (n node) invalid(format string, args ...any) {
	if n.owner.err == nil {
		n.owner.err = n.doc.Errorf(n.steps(), "%s: %s %s", n.owner, n.path(), fmt.Sprintf(format, args...))
	}
}

// sweep reports whatever is under n and was not taken.
func (n node) sweep(severity Severity) {
	if n.mark.taken {
		return
	}
	var children []node
	if len(n.mark.children) > 0 {
		switch n.value.(type) {
		case map[string]any:
			children = n.fields()
		case []any:
			children = n.items()
		}
	}
	for _, child := range children {
		child.sweep(severity)
	}
	if len(children) == 0 {
		n.drop(severity, "Trimtab has nothing like this field")
	}
}
