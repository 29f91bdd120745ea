package offline

import (
	"context"
	"errors"
	"slices"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// Check returns an instance's faults, going on past those with the reason [NotInInput] as far as it can. It contacts
// nothing. A binding is not blamed for what is reported of its Application.
func (in *Input) Check(ctx context.Context, i *Instance, renderer render.Renderer) ([]*Fault, error) {
	faults, err := in.faults(ctx, i, renderer)
	app := in.applicationOf(i)
	if err != nil || app == nil {
		return faults, err
	}
	if app == i {
		return slices.DeleteFunc(faults, func(f *Fault) bool { return app.application.Spec.BindingsOnly && f.overridable }), nil
	}
	inherited, err := in.Check(ctx, app, renderer)
	return slices.DeleteFunc(faults, func(f *Fault) bool {
		return slices.ContainsFunc(inherited, func(known *Fault) bool { return known.Message == f.Message })
	}), err
}

func (in *Input) faults(ctx context.Context, i *Instance, renderer render.Renderer) ([]*Fault, error) {
	r := &run{Input: in, Options: Options{Renderer: renderer, ClusterVersion: DefaultClusterVersion}, lenient: true}
	components, errs := r.render(ctx, i)
	// An Application that runs nothing itself gives its names to nothing.
	if i.application == nil || !i.application.Spec.BindingsOnly {
		for _, c := range components {
			if err := render.CheckNames(c.Request.Name, c.Objects); err != nil {
				errs = append(errs, i.fault(i.pathOf(&v1alpha1.Component{Name: c.Request.Name}, -1), err))
			}
		}
	}
	var faults []*Fault
	for _, err := range errs {
		fault, ok := errors.AsType[*Fault](err)
		if !ok {
			return nil, err
		}
		faults = append(faults, fault)
	}
	return faults, nil
}

// standIn takes the place of a definition that is not known, or not of interest. Nothing is rendered from it.
func standIn(kind render.Kind) render.Definition {
	if kind == render.TraitKind {
		return render.Definition{Kind: kind}
	}
	return render.Definition{Kind: kind, Template: `output: {apiVersion: "v1", kind: "Unknown"}`}
}

func isStandIn(use render.Use) bool { return use.Definition.Name == "" }

// checkEach checks the component's properties and each trait's by themselves, so that each fault has its own place.
func (r *run) checkEach(ctx context.Context, i *Instance, written *v1alpha1.Component, request render.Request) (errs []error) {
	check := func(one render.Request, trait int) {
		if err := r.Renderer.Check(ctx, one); err != nil {
			path := i.pathOf(written, trait)
			// A binding with no override of the component has no properties to point to.
			if !slices.Equal(path, []string{"spec", "application"}) {
				path = slices.Concat(path, []string{"properties"}, propertyIn(err))
			}
			errs = append(errs, i.fault(path, err))
		}
	}
	one := request
	if one.Traits = nil; !isStandIn(one.Component) {
		check(one, -1)
	}
	one.Component, one.Chart = render.Use{Definition: standIn(render.ComponentKind)}, nil
	for at, trait := range request.Traits {
		if one.Traits = []render.Use{trait}; !isStandIn(trait) {
			check(one, at)
		}
	}
	return errs
}
