package manifest

import (
	"math"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// yamlEscapes replaces the escapes that JSON has and YAML lacks: of a slash, and of a surrogate.
var yamlEscapes = strings.NewReplacer(`\\`, `\\`, `\/`, `/`, `\ud`, `\u0`, `\uD`, `\u0`)

// jsonValue takes the lines from the YAML parser, since encoding/json reports none. If that parser refuses the value,
// as for a key of over 1,024 characters, all of it is placed on its first line.
func jsonValue(p piece) (located, *Error) {
	raw, line := p.text, p.line
	v := located{at: &position{line: line}}
	if asYAML, err := (&converter{}).parse(piece{text: []byte(yamlEscapes.Replace(string(raw))), line: line}); err == nil {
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
