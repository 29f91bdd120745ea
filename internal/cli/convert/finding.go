package convert

import (
	"fmt"
	"strings"
)

// Severity is what a finding does to its document.
type Severity string

// The severities, mildest first.
const (
	// Note is worth knowing, and loses nothing that has an effect.
	Note Severity = "note"
	// Lost is not carried over, or will not work as it is. The document is still written.
	Lost Severity = "lost"
	// Safeguard is a loss that could do harm. The document is written only with [Options.AllowLossy].
	Safeguard Severity = "safeguard"
	// Refused is why a document is not written.
	Refused Severity = "refused"
)

// Finding is one thing to know about a conversion. It quotes no property's value, which may be a secret.
type Finding struct {
	Severity Severity
	File     string
	Line     int
	// Document is the kind and name of what was being converted.
	Document string
	// Path is the field, or empty for the whole document.
	Path    string
	Message string
}

func (f Finding) String() string {
	parts := []string{fmt.Sprintf("%s:%d", f.File, f.Line), string(f.Severity), f.Document}
	if f.Path != "" {
		parts = append(parts, f.Path)
	}
	return strings.Join(append(parts, f.Message), ": ")
}
