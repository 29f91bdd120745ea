package lint

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/cli/offline"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

var codes = map[render.Reason]Code{
	compose.Duplicate:         DuplicateName,
	compose.InvalidDependency: InvalidDependency,
	compose.InvalidOverride:   InvalidOverride,
	render.InvalidName:        InvalidValue,
	render.InvalidProperties:  InvalidProperties,
	render.InvalidTemplate:    InvalidTemplate,
}

// checkComposition compiles the definitions, and renders the Applications and bindings as far as the input allows. It
// leaves alone a document that has an error already, and returns what it could not check.
func checkComposition(ctx context.Context, documents []manifest.Document, checkers []*checker, renderer render.Renderer) (unchecked []string, err error) {
	in, unread := offline.Load(documents, "")
	for index, c := range checkers {
		if unread[index] != nil && (c == nil || !c.hasError()) {
			unchecked = append(unchecked, unread[index].Error()+"; this one is not checked in full")
		}
	}
	for _, c := range checkers {
		if c == nil || c.hasError() {
			continue
		}
		if d, ok := in.Definition(c.document); ok && d.Helm == nil {
			err := renderer.Compile(ctx, d, nil)
			if _, ok := errors.AsType[*render.Error](err); ok {
				c.add(path{"spec", "schematic", "cue", "template"}, InvalidTemplate, Error, "%v", err)
			} else if err != nil {
				return nil, err
			}
		}
	}
	for _, instance := range in.Instances {
		c := checkers[instance.Index]
		if c.hasError() {
			continue
		}
		faults, err := in.Check(ctx, instance, renderer)
		if err != nil {
			return nil, err
		}
		for _, f := range faults {
			switch at := path(f.Path); f.Reason {
			case offline.NotInInput:
				unchecked = append(unchecked, c.document.Errorf(at, "not checked in full: %s", f.Message).Error())
			case offline.Misspelt:
				c.add(at, TypeSpelling, Warning, "%s", f.Message)
			default:
				c.add(at, cmp.Or(codes[f.Reason], RenderFails), Error, "%s", f.Message)
			}
		}
	}
	return unchecked, nil
}

func (c *checker) hasError() bool {
	return slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Severity == Error })
}
