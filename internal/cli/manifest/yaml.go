package manifest

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(text string) ([]located, *Error) {
	var (
		values []located
		c      converter
	)
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		for _, node := range document.Content {
			v, err := c.convert(node, 0)
			if err != nil {
				return nil, err
			}
			values = append(values, v)
		}
	}
}

// converter expands the nodes of one file, within the limits.
type converter struct {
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
	if c.aliasValues > MaxAliasValues || c.aliasBytes > MaxFileBytes {
		return errorAt(c.aliasLine, "aliases expand past the limit of %d values or %d MiB", MaxAliasValues, MaxFileBytes>>20)
	}
	return nil
}

func (c *converter) convert(node *yaml.Node, depth int) (located, *Error) {
	if err := c.charge(node); err != nil {
		return located{}, err
	}
	at := &position{line: node.Line}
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
			// The anchor has reported its duplicates already.
			v.at.line, v.at.duplicates = node.Line, nil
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
	for _, item := range node.Content {
		v, err := c.convert(item, depth+1)
		if err != nil {
			return located{}, err
		}
		list = append(list, v.value)
		at.addItem(v.at)
	}
	return located{list, at}, nil
}

func (c *converter) mapping(node *yaml.Node, at *position, depth int) (located, *Error) {
	object := map[string]any{}
	written := map[string]int{}
	at.fields = map[string]*position{}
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
			if err := merge(object, at, v); err != nil {
				return located{}, err
			}
			continue
		}
		if previous, ok := written[key]; ok {
			at.duplicates = append(at.duplicates, Duplicate{Key: key, Line: keyNode.Line, Previous: previous})
		}
		written[key] = keyNode.Line
		object[key] = v.value
		at.addField(key, keyNode.Line, v.at)
	}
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
func merge(object map[string]any, at *position, from located) *Error {
	values, positions := []any{from.value}, []*position{from.at}
	if list, ok := from.value.([]any); ok {
		values, positions = list, from.at.items
	}
	for i := len(values) - 1; i >= 0; i-- {
		fields, ok := values[i].(map[string]any)
		if !ok {
			return errorAt(positions[i].line, "<< merges a map or a list of maps, not %s", describe(values[i]))
		}
		for key, value := range fields {
			object[key], at.fields[key] = value, positions[i].fields[key]
		}
	}
	at.duplicates = append(at.duplicates, from.at.duplicates...)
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
		return nil, errorAt(node.Line, "%.40q is no valid %s", node.Value, node.Tag)
	}
	switch v := value.(type) {
	case int:
		return int64(v), nil
	case uint64:
		return float64(v), nil
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return nil, errorAt(node.Line, "%s is no number that Kubernetes accepts; quote it to make it a string", node.Value)
		}
		return number(v), nil
	}
	return value, nil
}
