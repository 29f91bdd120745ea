// Package lint checks Applications of trimtab.dev and app.k8s.io without a cluster.
//
// Fields are checked against the embedded CRDs, so the two cannot drift apart.
// Other objects in the input are never judged: they tell the scope of custom
// kinds and what a selector would match. Findings come in the order of the
// input, and their codes are stable.
package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trimtab-dev/trimtab/internal/manifest"
)

// Code names a kind of finding.
type Code string

// The codes, which docs/lint.md explains.
const (
	ClusterScopedOwner     Code = "cluster-scoped-owner"
	DuplicateKey           Code = "duplicate-key"
	EmptySelector          Code = "empty-selector"
	GroupSpelling          Code = "group-spelling"
	InvalidValue           Code = "invalid-value"
	KindNotListed          Code = "kind-not-listed"
	KindSpelling           Code = "kind-spelling"
	MissingField           Code = "missing-field"
	NullValue              Code = "null-value"
	SelectorMatchesNothing Code = "selector-matches-nothing"
	UnexpandedVariable     Code = "unexpanded-variable"
	UnknownField           Code = "unknown-field"
	UnknownKind            Code = "unknown-kind"
)

// Severity says how much a finding matters.
type Severity string

const (
	// Error means that the file is refused, or does not do what it says.
	Error Severity = "error"
	// Warning means that the file works, but perhaps not as its author meant.
	Warning Severity = "warning"
)

// Finding is one fault in one place.
type Finding struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
}

// Report is the result of Check.
type Report struct {
	// Findings is never nil.
	Findings []Finding
	// Applications is how many were checked.
	Applications int
}

// Check reports on every Application among the documents. It fails only if the
// embedded CRDs are broken.
func Check(documents []manifest.Document) (Report, error) {
	schemas, err := loadSchemas()
	if err != nil {
		return Report{}, fmt.Errorf("reading the embedded CRDs: %w", err)
	}
	in := newInput(documents)
	report := Report{Findings: []Finding{}}
	for i, document := range documents {
		u := document.Unstructured()
		kind, ok := meantApplication(u.GetAPIVersion(), u.GetKind())
		if !ok {
			continue
		}
		report.Applications++
		c, served := &checker{document: document, explained: map[string]bool{}}, schemas[kind]
		switch apiVersion := kind.Group + "/" + served.version; {
		case u.GetAPIVersion() != apiVersion:
			c.add(path{"apiVersion"}, InvalidValue, Error, "write %q, not %.80q", apiVersion, u.GetAPIVersion())
		case u.GetKind() != kind.Kind:
			c.add(path{"kind"}, InvalidValue, Error, "write %q, not %.80q", kind.Kind, u.GetKind())
		default:
			c.checkApplication(served, in, i)
		}
		slices.SortStableFunc(c.findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
		report.Findings = append(report.Findings, c.findings...)
	}
	return report, nil
}

// checkApplication runs the specific checks before the general ones, so that a
// value is reported under its cause.
func (c *checker) checkApplication(served servedSchema, in *input, index int) {
	for _, d := range c.document.Duplicates {
		c.findings = append(c.findings, Finding{c.document.File, d.Line, DuplicateKey, Warning, d.String() + ", whose value is lost"})
	}
	c.checkVariables(nil, c.document.Object)
	app, err := newApplication(c.checkShape(nil, c.document.Object, served.schema))
	if err != nil {
		c.add(path{"spec"}, InvalidValue, Error, "%v", err)
		return
	}
	listed := c.checkKinds(app, in)
	c.checkValues(nil, c.document.Object, served.schema)
	c.checkMetadata(app)
	if selector, ok := c.checkSelector(app); ok && in.hasManifests {
		c.checkMatches(app, listed, in.matching(app, selector, index))
	}
}
