package health

import (
	"fmt"
	"math"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/message"
)

// maxMessage is the most bytes in a message.
const maxMessage = 256

// A shape copies the wanted part of a JSON value, or returns nil if the value
// is of the wrong type or has no wanted part. Applying one twice changes nothing.
type shape func(value any) any

type fields map[string]shape

func object(wanted fields) shape {
	return func(value any) any {
		in, _ := value.(map[string]any)
		if len(in) == 0 {
			return nil
		}
		out := map[string]any{}
		for name, keep := range wanted {
			if kept := keep(in[name]); kept != nil {
				out[name] = kept
			}
		}
		if len(out) == 0 {
			return nil
		}
		return out
	}
}

func list(keep shape) shape {
	return func(value any) any {
		in, _ := value.([]any)
		var out []any
		for _, item := range in {
			if kept := keep(item); kept != nil {
				out = append(out, kept)
			}
		}
		if len(out) == 0 {
			return nil
		}
		return out
	}
}

func scalar[T string | bool](value any) any {
	if _, ok := value.(T); ok {
		return value
	}
	return nil
}

func stringMap(value any) any {
	in, _ := value.(map[string]any)
	if len(in) == 0 {
		return nil
	}
	out := make(map[string]any, len(in))
	for key, v := range in {
		if _, ok := v.(string); ok {
			out[key] = v
		}
	}
	if len(out) == 0 {
		return nil
	}
	return out
}

func integer(value any) any {
	switch n := value.(type) {
	case int64:
		return value
	case int:
		return int64(n)
	case int32:
		return int64(n)
	case float64:
		if n == math.Trunc(n) && math.Abs(n) < 1<<53 {
			return int64(n)
		}
	}
	return nil
}

func prose(value any) any {
	if s, ok := value.(string); ok {
		return clip(s)
	}
	return nil
}

// truth gives the status that a condition means, however its controller spells it.
func truth(value any) any {
	switch value.(type) {
	case string, bool:
		switch strings.ToLower(fmt.Sprint(value)) {
		case "true":
			return "True"
		case "false":
			return "False"
		}
	}
	return "Unknown"
}

func clip(s string) string { return message.Truncate(s, maxMessage) }
