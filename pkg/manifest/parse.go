package manifest

import (
	"maps"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the Kubernetes objects in data, in order, with Lists unpacked
// and empty documents skipped. Each has an apiVersion and a kind.
func Parse(file string, data []byte) ([]Document, error) {
	var documents []Document
	if err := eachObject(file, data, maxFileValues, func(d Document) bool {
		documents = append(documents, d)
		return true
	}); err != nil {
		return nil, err
	}
	return documents, nil
}

// errStopped ends a reading whose caller wants no more.
var errStopped = &Error{}

func eachObject(file string, data []byte, fileLimit int, yield func(Document) bool) error {
	return eachValue(file, data, fileLimit, func(v located) *Error {
		documents, err := appendObjects(nil, file, v)
		for _, d := range documents {
			if !yield(d) {
				return errStopped
			}
		}
		return err
	})
}

// ParsePlain returns the documents in data, which must be maps but need not be
// Kubernetes objects. Empty documents are skipped, and a large List comes as
// one List for each of its items.
func ParsePlain(file string, data []byte) ([]Document, error) {
	var documents []Document
	if err := eachValue(file, data, maxFileValues, func(v located) *Error {
		if v.value == nil {
			return nil
		}
		document, err := newDocument(file, v)
		documents = append(documents, document)
		return err
	}); err != nil {
		return nil, err
	}
	return documents, nil
}

// Objects reads the documents of ParsePlain as Parse would have.
func Objects(plain []Document) ([]Document, error) {
	var documents []Document
	for _, d := range plain {
		var err *Error
		if documents, err = appendObjects(documents, d.File, located{d.Object, d.root}); err != nil {
			err.File = d.File
			return nil, err
		}
	}
	return documents, nil
}

func decode(data []byte) ([]byte, *Error) {
	if len(data) > MaxFileBytes {
		return nil, tooLarge()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, errorAt(lineAt(text, len(text)), "the text is not UTF-8; save the file as UTF-8")
	}
	return text, nil
}

func eachValue(file string, data []byte, fileLimit int, use func(located) *Error) error {
	text, err := decode(data)
	if err == nil && countValues(text) > fileLimit {
		err = errorAt(0, "more than the limit of %d keys and values a file; split it", fileLimit)
	}
	var pieces []piece
	if err == nil {
		pieces, err = split(text)
	}
	c := &converter{}
	for i := 0; err == nil && i < len(pieces); i++ {
		err = c.each(pieces[i], use)
	}
	if err == nil || err == errStopped {
		return nil
	}
	err.File = file
	return err
}

// largeList is the count of values from which a List's items are parsed one at a time, to bound the parser's memory.
const largeList = 50_000

// each gives use the values of a document. Of a large List, it gives a List for each item.
func (c *converter) each(document piece, use func(located) *Error) *Error {
	if countValues(document.text) > largeList {
		rest, items := document.cutItems()
		if head, err := c.parse(rest); err == nil && len(items) > 0 && len(head) == 1 && isList(head[0].value) {
			return c.eachItem(head[0], items, use)
		}
	}
	values, err := c.parse(document)
	for i := 0; err == nil && i < len(values); i++ {
		err = use(values[i])
	}
	return err
}

func isList(value any) bool {
	object, _ := value.(map[string]any)
	kind, _ := object["kind"].(string)
	return strings.HasSuffix(kind, "List")
}

func (c *converter) eachItem(head located, items []piece, use func(located) *Error) *Error {
	for _, item := range items {
		values, err := c.parse(item)
		if err != nil {
			return err
		}
		one := values[0]
		if item.json {
			one = located{[]any{one.value}, &position{inner: &children{items: []position{*one.at}}}}
		}
		list := maps.Clone(head.value.(map[string]any))
		list["items"] = one.value
		at := &position{line: head.at.line, inner: &children{fields: []position{{line: item.line, key: "items", inner: one.at.inner}}}}
		if err := use(located{list, at}); err != nil {
			return err
		}
	}
	return nil
}

func tooLarge() *Error {
	return errorAt(0, "larger than the limit of %d MiB a file; split it", MaxFileBytes>>20)
}

func newDocument(file string, v located) (Document, *Error) {
	object, ok := v.value.(map[string]any)
	if !ok {
		err := errorAt(v.at.line, "expected a map of fields, found %s", describe(v.value))
		err.File = file
		return Document{}, err
	}
	return Document{File: file, Line: v.at.line, Object: object, Duplicates: v.at.duplicates(), root: v.at}, nil
}

func appendObjects(documents []Document, file string, v located) ([]Document, *Error) {
	switch value := v.value.(type) {
	case nil:
		return documents, nil
	case []any:
		for i, item := range value {
			var err *Error
			if documents, err = appendObjects(documents, file, located{item, v.at.childOrSelf(strconv.Itoa(i))}); err != nil {
				return nil, err
			}
		}
		return documents, nil
	}
	d, err := newDocument(file, v)
	if err != nil {
		return nil, err
	}
	for _, field := range []string{"kind", "apiVersion"} {
		if value := d.Object[field]; value == nil || value == "" {
			return nil, errorAt(d.LineOf(field), "not a Kubernetes object: %s is missing", field)
		} else if _, ok := value.(string); !ok {
			return nil, errorAt(d.LineOf(field), "%s must be a string, not %s", field, describe(value))
		}
	}
	itemKind, listKind := strings.CutSuffix(d.Unstructured().GetKind(), "List")
	items, hasItems := d.Object["items"]
	// A custom kind may be called AllowList.
	if !listKind || (!hasItems && itemKind != "") {
		return append(documents, d), nil
	}
	list, ok := items.([]any)
	if !ok && items != nil {
		return nil, errorAt(d.LineOf("items"), "items must be a list, not %s", describe(items))
	}
	for _, item := range list {
		// The API server leaves the type out of a PodList's items.
		if o, ok := item.(map[string]any); ok && itemKind != "" && o["kind"] == nil && o["apiVersion"] == nil {
			o["kind"], o["apiVersion"] = itemKind, d.Object["apiVersion"]
		}
	}
	return appendObjects(documents, file, located{items, v.at.childOrSelf("items")})
}

func describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "text"
	case bool:
		return "a boolean"
	}
	return "a number"
}
