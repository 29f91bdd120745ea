package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The limits on input.
const (
	// MaxFileBytes bounds one file, or standard input.
	MaxFileBytes = 16 << 20
	// maxTotalBytes bounds all the files of one Read.
	maxTotalBytes = 128 << 20
	// maxValues bounds the keys and values of one document, or of one item of a List. They take far more memory than
	// their text, so they are counted before parsing, by the punctuation that introduces them.
	maxValues = 400_000
	// maxFileValues bounds those of one file, unless it is read with [Reader.All], which does not keep them.
	maxFileValues = 1_000_000
	// MaxDepth bounds the nesting of maps and lists.
	MaxDepth = 200
	// maxAliasValues bounds the values that one file's aliases expand to. Their
	// text is bounded by MaxFileBytes.
	maxAliasValues = 100_000
)

// Document is one object of the input. Each item of a List is a Document.
type Document struct {
	// File is the path that was read, or "<stdin>".
	File string
	// Line is where the object starts, counted from 1.
	Line int
	// Object holds only map[string]any, []any, string, bool, int64, float64 and
	// nil, and shares nothing with another Document.
	Object map[string]any
	// Duplicates are the keys that a map of this object repeats. As with
	// kubectl, the last value is the one in Object.
	Duplicates []Duplicate

	root *position
}

// Duplicate is a key written twice in one map.
type Duplicate struct {
	Key string
	// Line holds the value that counts, and Previous the one that it hides.
	Line, Previous int
}

func (d Duplicate) String() string {
	return fmt.Sprintf("key %q repeats the one on line %d", d.Key, d.Previous)
}

// Unstructured returns a view of Object, not a copy.
func (d Document) Unstructured() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: d.Object}
}

// LineOf returns the line of a field, null ones included. A list index is given
// in decimal: LineOf("spec", "ports", "0", "name"). For an absent field it
// returns the line of the nearest ancestor that is present.
func (d Document) LineOf(path ...string) int {
	line, at := d.Line, d.root
	for _, step := range path {
		if at = at.child(step); at == nil {
			break
		}
		line = at.line
	}
	return line
}

// Errorf returns an *Error placed at the field path, or at the start of the
// document if path is empty.
func (d Document) Errorf(path []string, format string, args ...any) error {
	return &Error{File: d.File, Line: d.LineOf(path...), Err: fmt.Errorf(format, args...)}
}

// Error is a fault in the input. Line is 0 if it concerns the whole file.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// errorAt leaves File for ParsePlain and Parse to fill in.
func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}

func tooDeep(line int) *Error {
	return errorAt(line, "nested deeper than the limit of %d levels", MaxDepth)
}

// position mirrors a value. A field's line is that of its key. A nil position has no children.
type position struct {
	line int
	// key is empty for an item of a list.
	key string
	// inner is nil for a scalar.
	inner *children
}

type children struct {
	// fields is sorted by key.
	fields, items []position
	// duplicates covers the value and everything under it.
	duplicates []Duplicate
}

func (p *position) child(step string) *position {
	if p == nil || p.inner == nil {
		return nil
	}
	if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(p.inner.items) {
		return &p.inner.items[i]
	}
	if i, ok := slices.BinarySearchFunc(p.inner.fields, position{key: step}, byKey); ok {
		return &p.inner.fields[i]
	}
	return nil
}

// childOrSelf stands in for a child whose line is not known.
func (p *position) childOrSelf(step string) *position {
	return cmp.Or(p.child(step), &position{line: p.line})
}

func (p *position) duplicates() []Duplicate {
	if p.inner == nil {
		return nil
	}
	return p.inner.duplicates
}

func byKey(a, b position) int { return cmp.Compare(a.key, b.key) }

// located is a parsed value and where it was written.
type located struct {
	value any
	at    *position
}
