package helm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// markFiles makes each template say when it begins and ends, which Helm's engine does not. No line moves.
func markFiles(root *chart.Chart) {
	eachChart(root, func(c *chart.Chart) {
		// The aliases of one subchart share its files.
		c.Templates = slices.Clone(c.Templates)
		for i, t := range c.Templates {
			if !strings.HasPrefix(path.Base(t.Name), "_") {
				marked := *t
				marked.Data = fmt.Appendf(nil, "{{beginFile %q}}%s{{endFile}}", path.Join(c.ChartFullPath(), t.Name), t.Data)
				c.Templates[i] = &marked
			}
		}
	})
}

// blank empties a template, so that the engine gets past it.
func blank(root *chart.Chart, file string) (found bool) {
	eachChart(root, func(c *chart.Chart) {
		for i, t := range c.Templates {
			if path.Join(c.ChartFullPath(), t.Name) == file && len(t.Data) > 0 {
				c.Templates = slices.Clone(c.Templates)
				c.Templates[i], found = &common.File{Name: t.Name}, true
			}
		}
	})
	return found
}

var parseError = regexp.MustCompile(`^parse error (?:at|in) \((.*?)(?::\d+)*\)`)

// parseErrors names the templates that do not parse, and leaves them blank.
func parseErrors(c *chart.Chart) error {
	var errs []error
	for range maxFaults {
		// The engine parses every template before it runs one, and has no way to do only that. With no values, the first
		// that it runs usually fails at once.
		_, err := engine.Engine{CustomTemplateFuncs: newGenerator(nil).functions()}.Render(c, common.Values{})
		if err == nil {
			break
		}
		file := parseError.FindStringSubmatch(err.Error())
		if file == nil || !blank(c, file[1]) {
			break
		}
		errs = append(errs, err)
	}
	return join(errs...)
}

func (r *rendering) run(g *generator, more template.FuncMap) (map[string]string, error) {
	top, err := r.values()
	if err != nil {
		return nil, err
	}
	functions := g.functions()
	if !r.options.EmptyLookups {
		functions["lookup"] = r.cluster.lookup
	}
	maps.Copy(functions, more)
	return engine.Engine{CustomTemplateFuncs: functions}.Render(r.chart, top)
}

// execute is one pass over the templates. After an error the chart is not fit for another.
func (r *rendering) execute(g *generator) ([]document, error) {
	files, err := r.run(g, nil)
	switch {
	case err == nil:
		return r.documents(files)
	case r.cluster.unanswered, g.restart:
		return nil, err
	case parseError.MatchString(err.Error()):
		return nil, render.Errorf(render.InvalidTemplate, "%s", r.redact(cmp.Or(parseErrors(r.chart), err)))
	}
	reason := render.InvalidTemplate
	if strings.HasPrefix(err.Error(), "execution error at") {
		reason = render.Refused
	}
	return nil, render.Errorf(reason, "%s", r.redact(join(r.moreErrors(err, g.outermost())...)))
}

// moreErrors adds to the engine's first error the other required values, and the first error of each other template.
func (r *rendering) moreErrors(first error, failed string) []error {
	errs := []error{first}
	add := func(where, message string) {
		_, cause, _ := strings.Cut(message, "): ")
		if len(errs) < maxFaults && !slices.ContainsFunc(errs, func(err error) bool { return strings.HasSuffix(err.Error(), cmp.Or(cause, message)) }) {
			errs = append(errs, errors.New(where+message))
		}
	}
	// What these passes look up is no reason to render again.
	defer func(c cluster) { *r.cluster = c }(*r.cluster)
	for range maxFaults {
		g := newGenerator(nil)
		// What goes wrong after a missing value is likely to follow from it.
		explained := map[string]bool{failed: true}
		_, err := r.run(g, template.FuncMap{"required": func(message string, value any) any {
			if value == nil || value == "" {
				explained[g.outermost()] = true
				add(g.outermost()+": ", message)
				return "missing"
			}
			return value
		}})
		if err == nil || !blank(r.chart, g.outermost()) {
			break
		}
		if !explained[g.outermost()] {
			add("", err.Error())
		}
	}
	return errs
}
