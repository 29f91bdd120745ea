package message

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const ellipsis = "..."

// Truncate returns text as valid UTF-8 of at most limit bytes. Text that was cut ends in "...", if the limit has room.
func Truncate(text string, limit int) string {
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if len(text) <= limit {
		return text
	}
	suffix := ellipsis
	if limit < len(suffix) {
		suffix = ""
	}
	return strings.ToValidUTF8(text[:max(0, limit-len(suffix))], "") + suffix
}

// Join joins the first limit items with separator, and counts the rest: "a, b, and 3 more".
func Join(items []string, separator string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:limit], separator), separator, len(items)-limit)
}
