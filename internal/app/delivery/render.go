package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/release"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/process/settings"
	"github.com/trimtab-dev/trimtab/internal/render"
)

// Render returns all of a snapshot's components, or an error. renderOne makes the objects of each. Every object gets a
// namespace, even if its kind needs none.
func Render(content revision.Content, where compose.Where, renderOne func(*render.Component) error) ([]render.Component, error) {
	components, err := compose.Requests(content, where)
	if err != nil {
		return nil, err
	}
	for i := range components {
		c := &components[i]
		if err := renderOne(c); err != nil {
			return nil, err
		}
		for _, obj := range c.Objects {
			if obj.Manifest.GetNamespace() == "" {
				obj.Manifest.SetNamespace(c.Request.Context.Namespace)
			}
		}
	}
	if err := compose.Distinct(components); err != nil {
		return nil, err
	}
	plan.LabelDependencies(components)
	return components, nil
}

// render renders a stored snapshot for a cluster, and writes nothing.
func (r *pass) render(ctx context.Context, c cluster, snapshot string) ([]render.Component, error) {
	return r.renderFor(ctx, c, snapshot, role{}, &phases{})
}

// renderFor adds the releases of the charts to hooks, and stores of them what the role allows.
func (r *pass) renderFor(ctx context.Context, c cluster, snapshot string, role role, hooks *phases) (components []render.Component, err error) {
	content, err := r.snapshots.Load(ctx, r.namespace, snapshot)
	if err != nil {
		return nil, err
	}
	where := compose.Where{Namespace: r.namespace, Cluster: c.name, ClusterVersion: c.version}
	if c.local() {
		if where.ClusterVersion, err = r.version.Get(ctx); err != nil {
			return nil, err
		}
	}
	key, inputs := renderKey{r.namespace, snapshot, c.name}, renderInputs{content, where, r.settings.Get(ctx).Render}
	if known, ok := r.renders.Get(key); ok && reflect.DeepEqual(known.inputs, inputs) {
		return known.components, nil
	}
	defer func() { r.keepRendered(key, renderResult{inputs, components}) }()
	site, current := r.site(c), r.stored.CurrentSnapshot
	options := release.Options{
		Deliver: role.deliver, HasCanary: role.hasCanary, Rollback: content.RollbackOf != "", Changed: current != "" && current != snapshot,
	}
	return Render(content, where, func(component *render.Component) (err error) {
		if component.Request.Chart, err = r.charts.Get(ctx, component.Request.Component.Definition); err != nil {
			return fmt.Errorf("component %q: %w", component.Request.Name, err)
		}
		// A chart reads as the account, which the operator may not allow.
		if component.Request.Chart != nil && c.local() || len(component.PropertiesFrom) > 0 {
			if err := r.checkAccount(ctx); err != nil {
				return err
			}
		}
		options.Primary = hooks.primaryOf(component, role)
		rendered, err := site.Render(ctx, component, options)
		if rendered != nil {
			hooks.add(rendered, role.hooks || role.canary && options.Primary == nil)
		}
		return err
	})
}

type renderKey struct{ namespace, snapshot, cluster string }

type renderInputs struct {
	content revision.Content
	where   compose.Where
	limits  settings.RenderLimits
}

// renderResult is shared between reconciles, and must not be changed.
type renderResult struct {
	inputs     renderInputs
	components []render.Component
}

// keepRendered spares the next events of a large instance the decoding of its objects from the renderer's cache. Charts
// and propertiesFrom read the cluster, so they are rendered every time.
func (d *Deliverer) keepRendered(key renderKey, result renderResult) {
	const leastObjects, decodedPerByte, budget = 16, 8, 32 << 20
	var objects []render.Object
	for _, c := range result.components {
		if c.Request.Chart != nil || len(c.PropertiesFrom) > 0 {
			return
		}
		objects = append(objects, c.Objects...)
	}
	if len(objects) >= leastObjects {
		// It came from JSON.
		text, _ := json.Marshal(objects)
		d.renders.Put(key, result, decodedPerByte*len(text), budget)
	}
}
