package manifest

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the Kubernetes objects in data, in order, with Lists unpacked
// and empty documents skipped. Each has an apiVersion and a kind.
func Parse(file string, data []byte) ([]Document, error) {
	values, err := parse(data)
	var documents []Document
	for i := 0; err == nil && i < len(values); i++ {
		documents, err = appendObjects(documents, file, values[i])
	}
	if err != nil {
		err.File = file
		return nil, err
	}
	return documents, nil
}

// ParsePlain returns the documents in data, which must be maps but need not be
// Kubernetes objects. Empty documents are skipped.
func ParsePlain(file string, data []byte) ([]Document, error) {
	values, err := parse(data)
	if err != nil {
		err.File = file
		return nil, err
	}
	var documents []Document
	for _, v := range values {
		if v.value == nil {
			continue
		}
		document, err := newDocument(file, v)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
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

var (
	jsonStart = regexp.MustCompile(`^\s*[\[{]`)
	bareKey   = regexp.MustCompile(`^[\s\[]{0,64}\{\s*[^"\s]`)
)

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

func parse(data []byte) ([]located, *Error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	if countValues(text) > MaxValues {
		return nil, errorAt(0, "more than the limit of %d keys and values a file; split it", MaxValues)
	}
	if !jsonStart.Match(text) {
		return parseYAML(text)
	}
	values, jsonErr := parseJSON(text)
	if jsonErr == nil {
		return values, nil
	}
	// YAML's flow style starts like JSON.
	values, yamlErr := parseYAML(text)
	if yamlErr != nil && !bareKey.Match(text) && !bytes.Contains(text, []byte("\n---")) {
		return nil, jsonErr
	}
	return values, yamlErr
}

// countValues estimates how many nodes the parser would allocate, since it cannot be stopped at a limit. A map counts
// for more, as it costs more.
func countValues(text []byte) (n int) {
	for i, b := range text {
		spaced := i+1 == len(text) || text[i+1] <= ' '
		switch {
		case b == '{':
			n += 4
		case spaced && (b == ':' || b == '?' || b == '-'):
			n += 2
		case b == ',', b == '[', b == ':':
			n++
		}
	}
	return n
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
	itemKind, isList := strings.CutSuffix(d.Unstructured().GetKind(), "List")
	items, hasItems := d.Object["items"]
	// A custom kind may be called AllowList.
	if !isList || (!hasItems && itemKind != "") {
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
