package manifest

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxSearchBytes bounds the text that is parsed again to place an error.
const maxSearchBytes = 256 << 10

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxError places a parser error. The parser names the start of the
// enclosing block, or no line at all, so this finds the first line at which the
// text fails in the same way.
func syntaxError(text string, err error) *Error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	line, cause := max(line, 1), parts[2]
	if strings.Contains(cause, "exceeded max depth") {
		return tooDeep(line)
	}
	if len(text) <= maxSearchBytes {
		lines := strings.SplitAfter(text, "\n")
		i := sort.Search(len(lines)-1, func(i int) bool {
			return firstError(strings.Join(lines[:i+1], "")) == err.Error()
		})
		line, cause = i+1, cause+hint(lines[i])
	}
	return errorAt(line, "invalid YAML: %s", cause)
}

func firstError(text string) string {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		if err := decoder.Decode(&yaml.Node{}); errors.Is(err, io.EOF) {
			return ""
		} else if err != nil {
			return err.Error()
		}
	}
}

func hint(line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return " (indent with spaces, not tabs)"
	case strings.Contains(line, "\u00a0"):
		return " (the line has a no-break space; use plain spaces)"
	case strings.Contains(line, "{{"):
		return " (if this is a {{ template }}, render it first)"
	}
	return ""
}
