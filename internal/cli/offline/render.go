package offline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// DefaultClusterVersion is that of the Kubernetes libraries in use.
const DefaultClusterVersion = "v1.36.0"

// Options say what a cluster would have told.
type Options struct {
	Renderer render.Renderer
	// Cluster and ClusterVersion are as in [compose.Where].
	Cluster, ClusterVersion string
	// Charts are archives by the name of a Helm definition. They are used whatever the definition pins.
	Charts map[string][]byte
	// ChartHosts may be asked for other charts.
	ChartHosts []string
}

// Render returns the objects of the instances, each component's after those that it depends on. If any instance has a
// fault it returns no object, and every fault.
func (in *Input) Render(ctx context.Context, instances []*Instance, options Options) ([]*unstructured.Unstructured, error) {
	r := &run{Input: in, Options: options}
	if err := r.checkCharts(); err != nil {
		return nil, err
	}
	var (
		made []madeObject
		errs []error
	)
	for _, i := range instances {
		if i.application != nil && compose.Nulls(i.application) > 0 || i.binding != nil && compose.Nulls(i.binding) > 0 {
			in.warn(i.Document, "%s has a null in its properties, which reaches the cluster only with kubectl apply --server-side", i)
		}
		if app := i.application; app != nil && (app.Spec.BindingsOnly || len(app.Spec.Components) == 0) {
			in.explainEmpty(i)
			_, faults := r.content(i)
			errs = append(errs, faults...)
			continue
		}
		components, faults := r.render(ctx, i)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		errs = append(errs, faults...)
		for at := range components {
			made = append(made, r.made(i, &components[at])...)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return in.place(made)
}

func (in *Input) explainEmpty(app *Instance) {
	if len(app.application.Spec.Components) == 0 {
		in.warn(app.Document, "%s has no components, so it makes nothing", app)
	} else if !slices.ContainsFunc(in.Instances, func(i *Instance) bool { return i != app && in.applicationOf(i) == app }) {
		in.warn(app.Document, "%s is bindingsOnly and the input has no binding of it, so it makes nothing", app)
	}
}

// run is one use of an Input.
type run struct {
	*Input
	Options
	// lenient replaces what is not in the input by a stand-in, and goes on with the rest.
	lenient bool
	fetched map[*v1alpha1.Helm][]byte
	extras  map[*render.Component]extras
}

func (r *run) render(ctx context.Context, i *Instance) ([]render.Component, []error) {
	content, errs := r.content(i)
	if content == nil {
		return nil, errs
	}
	components, err := compose.Requests(*content, compose.Where{Namespace: i.Namespace, Cluster: r.Cluster, ClusterVersion: r.ClusterVersion})
	if err != nil {
		return nil, append(errs, i.fault(nil, err))
	}
	for at := range components {
		c := &components[at]
		written := &content.Spec.Components[indexOf(content.Spec.Components, c.Request.Name)]
		errs = append(errs, r.renderComponent(ctx, i, written, c)...)
	}
	if err := compose.Distinct(components); err != nil {
		errs = append(errs, i.fault([]string{"spec", "components"}, err))
	}
	return components, errs
}

// content returns what the controller would store for the instance, or nil.
func (r *run) content(i *Instance) (*revision.Content, []error) {
	owner := r.applicationOf(i)
	if owner == nil {
		return nil, []error{i.fault([]string{"spec", "application"},
			render.Errorf(NotInInput, "the input has no Application %q in namespace %s", i.binding.Spec.Application, i.Namespace))}
	}
	app := owner.application
	components, err := r.components(i, app)
	if err != nil {
		return nil, []error{err}
	}
	errs := r.findTypes(i, components)
	if len(errs) > 0 && !r.lenient {
		return nil, errs
	}
	lookup := func(kind render.Kind, typ string) (render.Definition, error) {
		if d, err := r.lookup(i.Namespace)(kind, typ); err == nil || !r.lenient {
			return d, err
		}
		return standIn(kind), nil
	}
	content, err := revision.Freeze(app, lookup)
	if err == nil && i.binding != nil {
		content, err = revision.Bind(content, app, i.binding, components, lookup)
	}
	if err != nil {
		return nil, append(errs, &Fault{Instance: i, Reason: NotInInput, Message: err.Error()})
	}
	return &content, errs
}

// components returns the Application's, with a binding's overrides merged in.
func (r *run) components(i *Instance, app *v1alpha1.Application) ([]v1alpha1.Component, error) {
	b := i.binding
	if b == nil {
		if err := compose.Validate(i.Name, app.Spec.Components); err != nil {
			return nil, i.fault(dependencyIn(err, app.Spec.Components), err)
		}
		return app.Spec.Components, nil
	}
	if b.Spec.Revision != "" {
		r.warn(i.Document, "%s is pinned to %s, which only the cluster has: the Application in the input is used", i, b.Spec.Revision)
	}
	components, err := compose.Override(app.Spec.Components, b)
	if err != nil {
		return nil, i.fault([]string{"spec", "overrides", strconv.Itoa(firstBadOverride(app, b))}, err)
	}
	if err := compose.Validate(i.Name, components); err != nil {
		return nil, i.fault([]string{"spec", "overrides"}, err)
	}
	return components, nil
}

func firstBadOverride(app *v1alpha1.Application, b *v1alpha1.ApplicationBinding) int {
	shorter := *b
	for at := range b.Spec.Overrides {
		shorter.Spec.Overrides = b.Spec.Overrides[:at+1]
		if _, err := compose.Override(app.Spec.Components, &shorter); err != nil {
			return at
		}
	}
	return 0
}

func (r *run) findTypes(i *Instance, components []v1alpha1.Component) (errs []error) {
	for at := range components {
		c := &components[at]
		find := func(kind render.Kind, typ string, trait int) {
			if _, err := r.lookup(i.Namespace)(kind, typ); err != nil {
				errs = append(errs, i.fault(append(i.pathOf(c, trait), "type"), fmt.Errorf("component %q: %w", c.Name, err)))
			}
		}
		find(render.ComponentKind, c.Type, -1)
		for j, t := range c.Traits {
			find(render.TraitKind, t.Type, j)
		}
	}
	return errs
}

func (r *run) renderComponent(ctx context.Context, i *Instance, written *v1alpha1.Component, c *render.Component) (errs []error) {
	var err error
	if c.Request.Chart, err = r.chart(ctx, c.Request.Component.Definition); err != nil {
		errs = []error{i.fault(append(i.pathOf(written, -1), "type"), fmt.Errorf("component %q: %w", written.Name, err))}
		c.Request.Component.Definition = standIn(render.ComponentKind)
	}
	inline := c.Request.Component.Properties
	complete, err := r.readSources(i, c)
	if err != nil {
		return append(errs, i.fault(i.pathOf(written, -1), fmt.Errorf("component %q: %w", written.Name, err)))
	}
	if isStandIn(c.Request.Component) || slices.ContainsFunc(c.Request.Traits, isStandIn) {
		return append(errs, r.checkEach(ctx, i, written, c.Request)...)
	}
	if err = r.renderObjects(ctx, i, c); err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*render.Error](err); ok && !complete {
		// Lint finds what is wrong whatever the sources hold.
		c.Request.Component.Properties = inline
		if certain, ok := errors.AsType[*render.Error](r.Renderer.Check(ctx, c.Request)); !ok || certain.Overridable() {
			return []error{i.fault(i.pathOf(written, -1), render.Errorf(NotInInput, "without all of its propertiesFrom: %s", cause.Message))}
		}
	}
	if cause, ok := errors.AsType[*render.Error](err); ok && cause.Reason == render.InvalidProperties {
		errs = r.checkEach(ctx, i, written, c.Request)
	}
	if len(errs) == 0 {
		errs = []error{i.fault(i.pathOf(written, -1), err)}
	}
	return errs
}
