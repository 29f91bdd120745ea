package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// checker gathers the findings of one Application.
type checker struct {
	document manifest.Document
	findings []Finding
	// explained holds the fields that already have a finding.
	explained map[string]bool
}

func (c *checker) add(at path, code Code, severity Severity, format string, args ...any) {
	c.explained[at.String()] = true
	c.findings = append(c.findings, Finding{
		File: c.document.File, Line: c.document.LineOf(at...), Code: code, Severity: severity,
		Message: strings.TrimPrefix(at.String()+": ", ": ") + fmt.Sprintf(format, args...),
	})
}

// invalid reports a value that the API server refuses, unless its cause is reported already.
func (c *checker) invalid(at path, problems ...string) {
	if len(problems) > 0 && !c.explained[at.String()] {
		c.add(at, InvalidValue, Error, "%s", problems[0])
	}
}

// path leads to a field. A list index is in decimal.
type path []string

func (p path) child(steps ...string) path { return slices.Concat(p, steps) }

func (p path) under(prefix ...string) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

var (
	indexStep = regexp.MustCompile(`^\d{1,9}$`)
	plainStep = regexp.MustCompile(`^[A-Za-z_][\w-]{0,79}$`)
)

func (p path) String() string {
	var out strings.Builder
	for _, step := range p {
		switch {
		case indexStep.MatchString(step):
			out.WriteString("[" + step + "]")
		case plainStep.MatchString(step):
			out.WriteString("." + step)
		default:
			fmt.Fprintf(&out, "[%.320q]", step)
		}
	}
	return strings.TrimPrefix(out.String(), ".")
}
