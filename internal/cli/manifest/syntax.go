package manifest

import (
	"errors"
	"fmt"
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
		line, cause = i+1, cause+hint(lines[:i+1])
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

// hint guesses the cause of an error on the last of lines. Some causes only
// show a line or two later.
func hint(lines []string) string {
	for i := len(lines) - 1; i >= max(0, len(lines)-3); i-- {
		switch line := strings.TrimLeft(lines[i], " "); {
		case strings.HasPrefix(line, "\t"):
			return " (indent with spaces, not tabs)"
		case strings.HasPrefix(line, "```"):
			return " (remove the Markdown code fence)"
		case strings.HasPrefix(line, "//") || strings.HasPrefix(line, "/*"):
			return fmt.Sprintf(" (line %d: JSON has no comments, and YAML's start with #)", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf(" (line %d has a no-break space; use plain spaces)", i+1)
		case strings.Contains(line, "{{"):
			return " (if this is a {{ template }}, render it first)"
		}
	}
	return ""
}
