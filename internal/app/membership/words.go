package membership

import (
	"fmt"
	"strings"
)

const (
	maxNamed  = 8
	maxQuoted = 400
)

// Some joins the first few items and counts the rest, so that a message stays short.
func Some(items []string, separator string) string {
	if len(items) <= maxNamed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:maxNamed], separator), separator, len(items)-maxNamed)
}

// Clip bounds text that quotes a user or a server.
func Clip(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoted], "") + "..."
}

func plurals(kinds []Kind) []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.Resource().GroupResource().String()
	}
	return names
}
