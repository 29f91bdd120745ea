package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"cuelang.org/go/cue/literal"
)

// expr is CUE of our own writing. Every other string is the user's, and is quoted.
type expr string

func quote(text string) string { return literal.String.Quote(text) }

var (
	plainLabel = regexp.MustCompile(`^[a-z][A-Za-z0-9]*$`)
	// reserved are CUE's own words, and the names that a template refers to.
	reserved = strings.Fields(`bool context false for func hex if import in int json let null number outputs package parameter
		sha256 string true try else otherwise fallback`)
)

// label quotes a key that would hide a name, or make a hidden field or a definition.
func label(key string) string {
	if plainLabel.MatchString(key) && !slices.Contains(reserved, key) {
		return key
	}
	return quote(key)
}

// suffixed is a name followed by text.
func suffixed(name expr, text string) expr { return name + " + " + expr(quote(text)) }

func cueText(value any, indent string) string {
	inner := indent + "  "
	var lines []string
	switch v := value.(type) {
	case nil:
		return "null"
	case expr:
		return string(v)
	case string:
		return quote(v)
	case *site:
		return v.use()
	case []any:
		for _, item := range v {
			lines = append(lines, inner+cueText(item, inner)+",\n")
		}
		return enclose("[", lines, indent, "]")
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			field := label(key) + ": " + cueText(v[key], inner)
			if s, ok := v[key].(*site); ok && s.mayBeUnset() {
				field = fmt.Sprintf("if %s != _|_ {%s}", s.reference(), field)
			}
			lines = append(lines, inner+field+"\n")
		}
		return enclose("{", lines, indent, "}")
	}
	text, _ := asText(value)
	return text
}

func enclose(open string, lines []string, indent, end string) string {
	if len(lines) == 0 {
		return open + end
	}
	return open + "\n" + strings.Join(lines, "") + indent + end
}

// asText spells a string, a number or a boolean.
func asText(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case int64, bool:
		return fmt.Sprint(v), true
	}
	return "", false
}

// oneLine makes text safe in a comment.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// fields builds a map from keys and values in turn, without the values that are missing or empty.
func fields(pairs ...any) map[string]any {
	out := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		if value := pair[1]; value == "" || !(node{value: value}).empty() {
			out[fmt.Sprint(pair[0])] = value
		}
	}
	return out
}
