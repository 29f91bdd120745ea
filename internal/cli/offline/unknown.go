package offline

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/message"
)

// unknown says what a cluster would have told. Lint has no use for that.
func (r *run) unknown(i *Instance, c *render.Component, format string, args ...any) {
	if !r.lenient {
		r.warn(i.Document, "%s: component %q: "+format, append([]any{i, c.Request.Name}, args...)...)
	}
}

// readSources merges in the sources of a component's properties, and reports whether the input has them all. A single
// value that it lacks is a placeholder.
func (r *run) readSources(i *Instance, c *render.Component) (complete bool, err error) {
	complete = true
	c.Request.Component.Properties, err = compose.Properties(c, func(kind, name string) (*unstructured.Unstructured, error) {
		found := named(r.configMaps, i.Namespace, name)
		if kind == "Secret" {
			found = named(r.secrets, i.Namespace, name)
		}
		if found == nil {
			complete = false
			r.unknown(i, c, "the input has no %s %s, so its properties are missing or placeholders: give it with -f", kind, name)
			data := map[string]any{}
			for _, source := range c.PropertiesFrom {
				if _, ref := compose.SourceOf(source); ref.Name == name && source.Path == "" {
					data[ref.Key] = "{}"
				} else if ref.Name == name && !ref.Optional {
					data[ref.Key] = "placeholder"
				}
			}
			return &unstructured.Unstructured{Object: map[string]any{"data": data}}, nil
		}
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(found)
		u := &unstructured.Unstructured{Object: object}
		u.SetKind(kind)
		return u, err
	})
	return complete, err
}

func named[T metav1.Object](objects []T, namespace, name string) metav1.Object {
	if i := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name && cmp.Or(o.GetNamespace(), namespace) == namespace }); i >= 0 {
		return objects[i]
	}
	return nil
}

// renderObjects renders a chart as for an install, and keeps its CRDs and hooks, which are not the component's objects.
func (r *run) renderObjects(ctx context.Context, i *Instance, c *render.Component) (err error) {
	if c.Request.Component.Definition.Helm == nil {
		c.Objects, err = r.Renderer.Render(ctx, c.Request)
		return err
	}
	const most = 5
	chart, err := r.Renderer.RenderChart(ctx, c.Request)
	if len(chart.Lookups) > 0 {
		var names []string
		for _, l := range chart.Lookups {
			names = append(names, l.String())
		}
		r.unknown(i, c, "lookup finds nothing without a cluster: %s", message.Join(names, ", ", most))
	}
	if err != nil {
		return err
	}
	if chart.ReadsAPIs {
		r.unknown(i, c, ".Capabilities has only the built-in APIs and those of the chart's crds/, where a cluster's has all that it serves")
	}
	if chart.Placeholders {
		var names []string
		for _, f := range chart.Random {
			names = append(names, f.Path+" of "+f.Object.String())
		}
		r.unknown(i, c, "random values, certificates and the time are placeholders, which must not be applied: %s",
			cmp.Or(message.Join(names, ", ", most), "the output may have none"))
	}
	var extra extras
	if len(chart.CRDs) > 0 {
		if err := json.Unmarshal(chart.CRDs, &extra.crds); err != nil {
			return err
		}
	}
	for _, h := range chart.Hooks {
		extra.hooks = append(extra.hooks, h.Manifest)
	}
	if r.extras == nil {
		r.extras = map[*render.Component]extras{}
	}
	c.Objects, r.extras[c] = chart.Objects, extra
	return nil
}

type extras struct{ crds, hooks []*unstructured.Unstructured }

// made returns a component's objects, after its chart's CRDs and before its hooks, as `helm template` prints them.
func (r *run) made(i *Instance, c *render.Component) (made []madeObject) {
	add := func(shared bool, objects ...*unstructured.Unstructured) {
		for _, o := range objects {
			made = append(made, madeObject{i, c.Request.Context.Namespace, o, shared})
		}
	}
	add(true, r.extras[c].crds...)
	for _, o := range c.Objects {
		add(false, o.Manifest)
	}
	add(true, r.extras[c].hooks...)
	return made
}
