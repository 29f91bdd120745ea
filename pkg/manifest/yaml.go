package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// parse returns the values of a piece, which are several only if it ends a document with "...".
func (c *converter) parse(p piece) ([]located, *Error) {
	if countValues(p.text) > maxValues {
		return nil, errorAt(p.line, "more than the limit of %d keys and values in one document", maxValues)
	}
	if p.json {
		v, err := jsonValue(p)
		return []located{v}, err
	}
	document := p.text
	c.offset = p.line - 1
	var values []located
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, syntaxError(document, c.offset, err)
		}
		for _, node := range root.Content {
			v, err := c.convert(node, 0)
			if err != nil {
				err.Line += c.offset
				return nil, err
			}
			values = append(values, v)
		}
	}
}

// converter expands the nodes of one file, within the limits.
type converter struct {
	// offset is the number of lines before the document. Positions include it, and parse adds it to errors.
	offset int
	// aliasLine is the line of the outermost alias being expanded, or 0.
	aliasLine               int
	aliasValues, aliasBytes int
}

// charge counts node against the limits if an alias produced it.
func (c *converter) charge(node *yaml.Node) *Error {
	if c.aliasLine == 0 {
		return nil
	}
	c.aliasValues++
	c.aliasBytes += len(node.Value)
	if c.aliasValues > maxAliasValues || c.aliasBytes > MaxFileBytes {
		return errorAt(c.aliasLine, "aliases expand past the limit of %d values or %d MiB", maxAliasValues, MaxFileBytes>>20)
	}
	return nil
}

func (c *converter) convert(node *yaml.Node, depth int) (located, *Error) {
	if err := c.charge(node); err != nil {
		return located{}, err
	}
	at := &position{line: c.offset + node.Line}
	switch {
	case node.Kind == yaml.ScalarNode:
		value, err := scalar(node)
		return located{value, at}, err
	case node.Kind == yaml.AliasNode:
		if c.aliasLine == 0 {
			c.aliasLine = node.Line
			defer func() { c.aliasLine = 0 }()
		}
		v, err := c.convert(node.Alias, depth)
		if err == nil {
			v.at.line = at.line
		}
		return v, err
	case depth >= MaxDepth && c.aliasLine != 0:
		return located{}, errorAt(c.aliasLine, "an alias contains itself, or nests deeper than the limit of %d levels", MaxDepth)
	case depth >= MaxDepth:
		return located{}, tooDeep(node.Line)
	case node.Kind == yaml.MappingNode:
		return c.mapping(node, at, depth+1)
	}
	list := make([]any, 0, len(node.Content))
	at.inner = &children{items: make([]position, 0, len(node.Content))}
	for _, item := range node.Content {
		v, err := c.convert(item, depth+1)
		if err != nil {
			return located{}, err
		}
		list = append(list, v.value)
		at.inner.items = append(at.inner.items, *v.at)
		at.inner.duplicates = append(at.inner.duplicates, v.at.duplicates()...)
	}
	return located{list, at}, nil
}

func (c *converter) mapping(node *yaml.Node, at *position, depth int) (located, *Error) {
	object := make(map[string]any, len(node.Content)/2)
	written := map[string]int{}
	inner := &children{fields: make([]position, 0, len(node.Content)/2)}
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := c.key(keyNode, depth)
		if err != nil {
			return located{}, err
		}
		v, err := c.convert(node.Content[i+1], depth)
		if err != nil {
			return located{}, err
		}
		if keyNode.Tag == "!!merge" {
			if err := merge(object, inner, v); err != nil {
				return located{}, errorAt(keyNode.Line, "%w", err)
			}
		} else {
			line := c.offset + keyNode.Line
			// An alias repeats what its anchor has reported already.
			if previous, ok := written[key]; ok && c.aliasLine == 0 {
				inner.duplicates = append(inner.duplicates, Duplicate{Key: key, Line: line, Previous: previous})
			}
			written[key], object[key] = line, v.value
			inner.fields = append(inner.fields, position{line: line, key: key, inner: v.at.inner})
		}
		inner.duplicates = append(inner.duplicates, v.at.duplicates()...)
	}
	// Of equal keys the last counts, and a search finds the first.
	slices.Reverse(inner.fields)
	slices.SortStableFunc(inner.fields, byKey)
	at.inner = inner
	return located{object, at}, nil
}

func (c *converter) key(node *yaml.Node, depth int) (string, *Error) {
	v, err := c.convert(node, depth)
	if err != nil {
		return "", err
	}
	switch key := v.value.(type) {
	case string:
		return key, nil
	case float64:
		return strconv.FormatFloat(key, 'g', -1, 32), nil
	case bool, int64:
		return fmt.Sprint(key), nil
	case map[string]any:
		return "", errorAt(node.Line, "a key is a map; if this is a {{ template }}, render it first")
	}
	return "", errorAt(node.Line, "a key is %s; quote it to make it a string", describe(v.value))
}

// merge follows kubectl: the first map of a list wins over later ones, and
// merged keys replace the keys written above the <<.
func merge(object map[string]any, into *children, from located) error {
	values, positions := []any{from.value}, []position{*from.at}
	if list, ok := from.value.([]any); ok {
		values, positions = list, from.at.inner.items
	}
	for i, value := range slices.Backward(values) {
		fields, ok := value.(map[string]any)
		if !ok {
			return fmt.Errorf("<< merges a map or a list of maps, not %s", describe(value))
		}
		for key, field := range fields {
			object[key] = field
			into.fields = append(into.fields, *positions[i].child(key))
		}
	}
	return nil
}

// scalar follows kubectl, which reads YAML 1.1 and leaves dates as text.
func scalar(node *yaml.Node) (any, *Error) {
	if node.Style == 0 || node.Tag == "!!bool" {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	switch node.Tag {
	case "!!null", "!!bool", "!!int", "!!float", "!!binary":
	default:
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, errorAt(node.Line, "%.40q is not a valid %s", node.Value, node.Tag)
	}
	switch v := value.(type) {
	case int:
		return int64(v), nil
	case uint64:
		return float64(v), nil
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return nil, errorAt(node.Line, "%s is not a number that Kubernetes accepts; quote it to make it a string", node.Value)
		}
		return number(v), nil
	}
	return value, nil
}
