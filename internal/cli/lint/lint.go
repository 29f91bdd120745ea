package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/cli/crdschema"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// Code names a kind of finding.
type Code string

// The codes, which the package comment explains.
const (
	ClusterScopedOwner     Code = "cluster-scoped-owner"
	DuplicateKey           Code = "duplicate-key"
	DuplicateName          Code = "duplicate-name"
	EmptySelector          Code = "empty-selector"
	GroupSpelling          Code = "group-spelling"
	InvalidDependency      Code = "invalid-dependency"
	InvalidOverride        Code = "invalid-override"
	InvalidProperties      Code = "invalid-properties"
	InvalidTemplate        Code = "invalid-template"
	InvalidValue           Code = "invalid-value"
	KindNotListed          Code = "kind-not-listed"
	KindSpelling           Code = "kind-spelling"
	MissingField           Code = "missing-field"
	TypeSpelling           Code = "type-spelling"
	NullValue              Code = "null-value"
	RenderFails            Code = "render-fails"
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
	// Checked is how many documents were checked.
	Checked int
	// Unchecked says what could not be checked for want of another document.
	Unchecked []string
}

// Check reports on every document of a kind that it knows. Templates are evaluated by renderer. It fails only if the
// embedded CRDs or the renderer are broken.
func Check(ctx context.Context, documents []manifest.Document, renderer render.Renderer) (Report, error) {
	in := newInput(documents)
	checkers, err := checkEach(documents, func(c *checker, served crdschema.Served, index int) {
		for _, d := range c.document.Duplicates {
			c.findings = append(c.findings, Finding{c.document.File, d.Line, DuplicateKey, Warning, d.String() + ", whose value is lost"})
		}
		c.checkVariables(nil, c.document.Object)
		c.checkDocument(served, in, index)
	})
	if err != nil {
		return Report{}, err
	}
	report := Report{Findings: []Finding{}}
	if report.Unchecked, err = checkComposition(ctx, documents, checkers, renderer); err != nil {
		return Report{}, err
	}
	for _, c := range checkers {
		if c != nil {
			report.Checked++
			report.Findings = append(report.Findings, c.sorted()...)
		}
	}
	return report, nil
}

// Refusals returns what the API server would refuse or drop in the documents of trimtab.dev, as errors.Join of one
// [*manifest.Error] each.
func Refusals(documents []manifest.Document) error {
	documents = slices.DeleteFunc(slices.Clone(documents), func(d manifest.Document) bool {
		kind, _ := meantKind(d.Unstructured().GetAPIVersion(), d.Unstructured().GetKind())
		return kind.Group != trimtabApplication.Group
	})
	checkers, err := checkEach(documents, func(c *checker, served crdschema.Served, _ int) { c.checkDocument(served, nil, 0) })
	errs := []error{err}
	for _, c := range checkers {
		for _, f := range c.sorted() {
			if f.Severity == Error {
				errs = append(errs, &manifest.Error{File: f.File, Line: f.Line, Err: errors.New(f.Message)})
			}
		}
	}
	return errors.Join(errs...)
}

// checkEach returns a checker for each document, or nil for another project's. It calls check unless the type is wrong.
func checkEach(documents []manifest.Document, check func(c *checker, served crdschema.Served, index int)) ([]*checker, error) {
	schemas, err := crdschema.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the embedded CRDs: %w", err)
	}
	checkers := make([]*checker, len(documents))
	for i, document := range documents {
		u := document.Unstructured()
		kind, ok := meantKind(u.GetAPIVersion(), u.GetKind())
		if !ok {
			continue
		}
		c := &checker{document: document, explained: map[string]bool{}}
		checkers[i] = c
		kind, served, ok := servedKind(schemas, kind)
		switch apiVersion := kind.Group + "/" + served.Version; {
		case !ok:
			c.add(path{"kind"}, UnknownKind, Error, "%s has no kind %.80q", kind.Group, u.GetKind())
		case u.GetAPIVersion() != apiVersion:
			c.add(path{"apiVersion"}, InvalidValue, Error, "write %q, not %.80q", apiVersion, u.GetAPIVersion())
		case u.GetKind() != kind.Kind:
			c.add(path{"kind"}, InvalidValue, Error, "write %q, not %.80q", kind.Kind, u.GetKind())
		default:
			check(c, served, i)
		}
	}
	return checkers, nil
}

func (c *checker) sorted() []Finding {
	slices.SortStableFunc(c.findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return c.findings
}

// checkDocument runs the specific checks before the general ones, so that a value is reported under its cause. With no
// input it checks only what the API server would.
func (c *checker) checkDocument(served crdschema.Served, in *input, index int) {
	app, err := newApplication(c.checkShape(nil, c.document.Object, withMetadata(served.Schema)))
	if err != nil {
		c.add(path{"spec"}, InvalidValue, Error, "%v", err)
		return
	}
	selects := in != nil && app.Kind == trimtabApplication.Kind
	var listed map[schema.GroupKind]bool
	if selects {
		listed = c.checkKinds(app, in)
	}
	c.checkMetadata(app)
	c.checkSelector(path{"spec", "targetSelector"}, app.Spec.TargetSelector)
	c.checkSelector(path{"spec", "resourceSelector"}, app.Spec.ResourceSelector)
	selector, valid := c.checkSelector(path{"spec", "selector"}, app.Spec.Selector)
	c.checkValues(served)
	switch {
	// Components are members by themselves, and may make what the selector is for.
	case !selects || len(app.Spec.Components) > 0:
	case picksNothing(app.Spec.Selector):
		c.add(path{"spec", "selector"}, EmptySelector, Error, "is missing or empty, so the Application has no members and is never Ready; give it matchLabels")
	case valid && in.hasManifests:
		c.checkMatches(app, listed, in.matching(app, selector, index))
	}
}
