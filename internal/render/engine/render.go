package engine

import (
	"errors"
	"fmt"
	"strings"

	cuelang "cuelang.org/go/cue"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/cue"
	"github.com/trimtab-dev/trimtab/internal/render/helm"
	"github.com/trimtab-dev/trimtab/internal/render/patch"
)

// rendering is one component on its way through its traits.
type rendering struct {
	cache   *cue.Cache
	request render.Request
	drafts  []*draft
	// chart is what Helm made, before the traits.
	chart render.Chart
}

// draft is an object that traits may still patch. Source and key are those of [render.Object].
type draft struct {
	source int
	key    string
	node   *patch.Node
}

func (r *rendering) run() ([]render.Object, error) {
	if err := r.component(); err != nil || r.chart.Incomplete {
		return nil, err
	}
	for _, trait := range r.request.Traits {
		if err := r.applies(trait.Definition); err != nil {
			return nil, within(traitName(trait), err)
		}
	}
	// By name first, since traits that conflict tend to fail each other's patches, and then by what they made.
	if err := r.conflicts(); err != nil {
		return nil, err
	}
	for i, trait := range r.request.Traits {
		if err := r.trait(i+1, trait); err != nil {
			return nil, within(traitName(trait), err)
		}
	}
	if err := r.conflicts(); err != nil {
		return nil, err
	}
	return r.finish()
}

func (r *rendering) component() error {
	if r.request.Component.Definition.Helm != nil {
		var err error
		if r.chart, err = helm.Render(r.request); err != nil {
			return chartError{err}
		}
		for _, object := range r.chart.Objects {
			r.drafts = append(r.drafts, &draft{key: object.Key, node: patch.FromData(object.Manifest.Object)})
		}
		return nil
	}
	instance, err := r.bind(r.request.Component)
	if err != nil {
		return err
	}
	if err := instance.Err(); err != nil {
		return err
	}
	if !instance.Field("output").Exists() && !instance.Field("outputs").Exists() {
		return errors.New("the template has no output")
	}
	return r.collect(0, instance)
}

func (r *rendering) trait(source int, trait render.Use) error {
	instance, err := r.bind(trait)
	if err != nil {
		return err
	}
	if err := instance.Err(); err != nil {
		return err
	}
	if err := r.collect(source, instance); err != nil {
		return err
	}
	if value := instance.Field("patch"); value.Exists() {
		workload := r.workload()
		if workload == nil {
			return render.Errorf(render.PatchFailed, "the component has no workload to patch")
		}
		if err := r.apply(workload, patch.FromPatch(value)); err != nil {
			return err
		}
	}
	patches, err := instance.PatchOutputs()
	for _, p := range patches {
		for _, d := range r.drafts {
			if d.key == p.Name && d.key != "" {
				if err := r.apply(d, patch.FromMember(instance.Field("patchOutputs"), p.Value)); err != nil {
					return err
				}
			}
		}
	}
	return err
}

func (r *rendering) apply(d *draft, p *patch.Node) error {
	patched, err := patch.Apply(d.node, p)
	if err != nil {
		return render.Errorf(render.PatchFailed, "cannot patch %s: %s", r.name(d), r.explain(err))
	}
	d.node = patched
	return nil
}

// bind gives a definition its properties, and the objects as they are so far.
func (r *rendering) bind(use render.Use) (*cue.Instance, error) {
	template, err := r.cache.Compile(use.Definition.Template)
	if err != nil {
		return nil, err
	}
	properties, err := cue.Properties(use.Properties)
	if err != nil {
		return nil, err
	}
	context := newContext(r.request, use, properties)
	if workload := r.workload(); workload != nil && template.Reads("output") {
		context["output"] = workload.node.Settled()
	}
	if template.Reads("outputs") {
		for _, d := range r.drafts {
			if d.key != "" {
				addOutput(context, d.key, d.node.Settled())
			}
		}
	}
	return template.Bind(properties, context)
}

func (r *rendering) collect(source int, instance *cue.Instance) error {
	if output := instance.Field("output"); source == 0 && output.Exists() {
		r.drafts = append(r.drafts, &draft{node: patch.FromOutput(output)})
	}
	outputs, err := instance.Outputs()
	for _, output := range outputs {
		if output.Name == "" {
			return errors.New("one of the outputs has an empty name")
		}
		r.drafts = append(r.drafts, &draft{source, output.Name, patch.FromOutput(output.Value)})
	}
	return err
}

func (r *rendering) workload() *draft {
	for _, d := range r.drafts {
		if d.key == "" {
			return d
		}
	}
	return nil
}

func (r *rendering) name(d *draft) string {
	switch {
	case d.key == "":
		return "output"
	case d.source == 0:
		return "outputs." + d.key
	}
	return fmt.Sprintf("outputs.%s of %s", d.key, traitName(r.request.Traits[d.source-1]))
}

// explain adds to a field's lack of a value what CUE says is the cause.
func (r *rendering) explain(err error) string {
	var unsettled *patch.UnsettledError
	if !errors.As(err, &unsettled) {
		return err.Error()
	}
	sources := []string{r.request.Component.Definition.Template}
	for _, trait := range r.request.Traits {
		sources = append(sources, trait.Definition.Template)
	}
	text := strings.TrimSpace(err.Error())
	if cause := unsettled.Value.Validate(cuelang.Concrete(true)); cause != nil {
		text += ": " + cue.Explain(cause, strings.Join(sources, "\n"))
	}
	return text
}
