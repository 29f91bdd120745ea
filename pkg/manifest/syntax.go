package manifest

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

var (
	newline     = []byte("\n")
	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
)

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], newline)
}

// syntaxError places the parser's error for a document that starts after offset lines. The parser may name the start
// of the enclosing block.
func syntaxError(document []byte, offset int, err error) *Error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	line = max(line, 1)
	if strings.Contains(parts[2], "exceeded max depth") {
		return tooDeep(offset + line)
	}
	return errorAt(offset+line, "invalid YAML: %s%s", parts[2], hint(document, line))
}

// hint names a common mistake on one of the lines around an error.
func hint(document []byte, at int) string {
	n := 0
	for text := range bytes.Lines(document) {
		n++
		if n < at-2 || n > at+1 {
			continue
		}
		switch line := strings.TrimLeft(string(text), " "); {
		case strings.HasPrefix(line, "\t"):
			return " (indent with spaces, not tabs)"
		case strings.HasPrefix(line, "```"):
			return " (remove the Markdown code fence)"
		case strings.HasPrefix(line, "//") || strings.HasPrefix(line, "/*"):
			return " (JSON has no comments, and YAML's start with #)"
		case strings.Contains(line, "\u00a0"):
			return " (replace the no-break spaces with plain ones)"
		case strings.Contains(line, "{{"):
			return " (if this is a {{ template }}, render it first)"
		}
	}
	return ""
}
