package roundtrip

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/trimtab-dev/trimtab/pkg/internal/jsonfields"
)

// Lists and maps have up to three items near the top, and one below wideDepth. maxDepth ends recursive types.
const (
	wideDepth = 3
	maxDepth  = 16
)

type schema = apiextensionsv1.JSONSchemaProps

// generator makes random JSON values that fit a Go type, and as far as it can a schema.
type generator struct {
	rand *rand.Rand
	// optional is the chance that a field which is not required has a value.
	optional float64
}

// value returns nil for a type whose JSON form it cannot tell. The schema may be nil.
func (g generator) value(t reflect.Type, s *schema, depth int) any {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s == nil {
		s = &schema{}
	}
	if len(s.Enum) > 0 {
		var value any
		_ = kjson.Unmarshal(s.Enum[g.rand.IntN(len(s.Enum))].Raw, &value) // The CRD was decoded from JSON.
		return value
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return g.special(t, s)
	}
	switch kind := t.Kind(); {
	case depth > maxDepth:
		return nil
	case kind == reflect.Bool:
		return g.rand.IntN(3) > 0
	case kind >= reflect.Int && kind <= reflect.Float64:
		return g.number(s)
	case kind == reflect.String:
		return g.text(s)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return base64.StdEncoding.EncodeToString([]byte(g.word(4)))
	case kind == reflect.Slice:
		return g.list(t, s, depth)
	case kind == reflect.Map:
		return g.dictionary(t, s, depth)
	case kind == reflect.Struct:
		return g.fields(t, s, depth)
	}
	return nil
}

func (g generator) special(t reflect.Type, s *schema) any {
	moment := time.Date(2020, 1, 1, 0, 0, g.rand.IntN(1e8), 0, time.UTC)
	switch t {
	case reflect.TypeFor[metav1.Time]():
		return moment.Format(time.RFC3339)
	case reflect.TypeFor[metav1.MicroTime]():
		return moment.Format(metav1.RFC3339Micro)
	case reflect.TypeFor[metav1.Duration]():
		return fmt.Sprint(g.rand.IntN(100), "s")
	case reflect.TypeFor[resource.Quantity]():
		return fmt.Sprint(1+g.rand.IntN(100), []string{"", "Mi", "Gi"}[g.rand.IntN(3)])
	case reflect.TypeFor[intstr.IntOrString]():
		return g.number(s)
	case reflect.TypeFor[runtime.RawExtension](), reflect.TypeFor[apiextensionsv1.JSON]():
		return map[string]any{g.word(4): g.word(4)}
	}
	return nil
}

func (g generator) fields(t reflect.Type, s *schema, depth int) any {
	fields := map[string]any{}
	for _, field := range jsonfields.Of(t) {
		property, described := s.Properties[field.Key]
		// The Go type writes a struct whether it is set or not.
		required := slices.Contains(s.Required, field.Key) || field.Type.Kind() == reflect.Struct && !slices.Contains(field.Options, "omitzero")
		if !described && len(s.Properties) > 0 || !required && g.rand.Float64() >= g.optional {
			continue
		}
		if value := g.value(field.Type, &property, depth+1); value != nil {
			fields[field.Key] = value
		}
	}
	return fields
}

func (g generator) size(least, most *int64, depth int) int {
	n := int64(1)
	if depth <= wideDepth {
		n += g.rand.Int64N(3)
	}
	return int(min(max(n, ptr.Deref(least, 0)), ptr.Deref(most, n+ptr.Deref(least, 0))))
}

func (g generator) list(t reflect.Type, s *schema, depth int) any {
	items := []any{}
	for range g.size(s.MinItems, s.MaxItems, depth) {
		item := g.value(t.Elem(), ptr.Deref(s.Items, apiextensionsv1.JSONSchemaPropsOrArray{}).Schema, depth+1)
		if item != nil && !slices.ContainsFunc(items, func(other any) bool { return reflect.DeepEqual(item, other) }) {
			items = append(items, item)
		}
	}
	return items
}

func (g generator) dictionary(t reflect.Type, s *schema, depth int) any {
	items := map[string]any{}
	for range g.size(s.MinProperties, s.MaxProperties, depth) {
		if item := g.value(t.Elem(), ptr.Deref(s.AdditionalProperties, apiextensionsv1.JSONSchemaPropsOrBool{}).Schema, depth+1); item != nil {
			items[g.word(4)] = item
		}
	}
	return items
}

// number is small, and often the least that is allowed, since a zero is easily taken for no value.
func (g generator) number(s *schema) int64 {
	least := math.Ceil(ptr.Deref(s.Minimum, min(0, ptr.Deref(s.Maximum, 0))))
	most := min(math.Floor(ptr.Deref(s.Maximum, least+100)), least+100)
	if most <= least || g.rand.IntN(5) == 0 {
		return int64(least)
	}
	return int64(least) + 1 + g.rand.Int64N(int64(most-least))
}

func (g generator) text(s *schema) string {
	if pattern, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil && s.Pattern != "" {
		var text strings.Builder
		g.match(&text, pattern.Simplify())
		return text.String()
	}
	return g.word(int(min(max(6, ptr.Deref(s.MinLength, 0)), ptr.Deref(s.MaxLength, math.MaxInt64))))
}

func (g generator) word(length int) string {
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = byte('a' + g.rand.IntN(26))
	}
	return string(letters)
}

// match writes a short text that a simplified pattern matches.
func (g generator) match(text *strings.Builder, re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		text.WriteString(string(re.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		text.WriteString(g.word(1))
	case syntax.OpCharClass:
		var printable []rune
		for bounds := range slices.Chunk(re.Rune, 2) {
			for r := max(bounds[0], '!'); r <= min(bounds[1], '~'); r++ {
				printable = append(printable, r)
			}
		}
		if len(printable) > 0 {
			text.WriteRune(printable[g.rand.IntN(len(printable))])
		}
	case syntax.OpAlternate:
		g.match(text, re.Sub[g.rand.IntN(len(re.Sub))])
	case syntax.OpStar, syntax.OpQuest:
		if g.rand.IntN(2) == 0 {
			g.match(text, re.Sub[0])
		}
	default: // A sequence, a group, one repetition or more, or an anchor, which has no parts.
		for _, part := range re.Sub {
			g.match(text, part)
		}
	}
}
