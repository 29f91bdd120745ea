package membership

import (
	"github.com/trimtab-dev/trimtab/pkg/message"
)

const (
	maxNamed  = 8
	maxQuoted = 400
)

// Some joins the first few items and counts the rest, so that a message stays short.
func Some(items []string, separator string) string { return message.Join(items, separator, maxNamed) }

// Clip bounds text that quotes a user or a server.
func Clip(text string) string { return message.Truncate(text, maxQuoted) }

func plurals(kinds []Kind) []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.Resource().GroupResource().String()
	}
	return names
}
