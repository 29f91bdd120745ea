package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// parseJSON reads a stream of JSON values.
func parseJSON(text []byte) ([]located, *Error) {
	var values []located
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line, offset := 1, 0; ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, errorAt(lineAt(text, int(syntax.Offset)), "invalid JSON: %w", err)
		} else if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, errorAt(lineAt(text, len(bytes.TrimSpace(text))), "invalid JSON: the input ends in the middle of a value")
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, offset = line+bytes.Count(text[offset:start], newline), start
		v, fault := jsonValue(raw, line)
		if fault != nil {
			return nil, fault
		}
		values = append(values, v)
	}
}

// yamlEscapes replaces the escapes that JSON has and YAML lacks: of a slash, and of a surrogate.
var yamlEscapes = strings.NewReplacer(`\\`, `\\`, `\/`, `/`, `\ud`, `\u0`, `\uD`, `\u0`)

// jsonValue takes the lines from the YAML parser, since encoding/json reports none. If that parser refuses the value,
// as for a key of over 1,024 characters, all of it is placed on its first line.
func jsonValue(raw []byte, line int) (located, *Error) {
	v := located{at: &position{line: line}}
	if asYAML, err := (&converter{offset: line - 1}).parse([]byte(yamlEscapes.Replace(string(raw)))); err == nil {
		v.at = asYAML[0].at
	}
	if err := kjson.Unmarshal(raw, &v.value); err != nil {
		return v, errorAt(line, "invalid JSON: %w", err)
	}
	var ok bool
	if v.value, ok = normalize(v.value, MaxDepth); !ok {
		return v, tooDeep(line)
	}
	return v, nil
}

// normalize applies number throughout. It fails if value nests deeper than depth.
func normalize(value any, depth int) (_ any, ok bool) {
	switch v := value.(type) {
	case float64:
		return number(v), true
	case map[string]any:
		for key, field := range v {
			if v[key], ok = normalize(field, depth-1); !ok {
				return nil, false
			}
		}
	case []any:
		for i, item := range v {
			if v[i], ok = normalize(item, depth-1); !ok {
				return nil, false
			}
		}
	default:
		return value, true
	}
	return value, depth > 0
}

// number makes 2.0 an integer, as it is once kubectl has sent it.
func number(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return int64(f)
	}
	return f
}
