package delivery

import (
	"context"
	"fmt"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/plan"
	"github.com/trimtab-dev/trimtab/internal/app/release"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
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
	return r.renderFor(ctx, c, snapshot, release.Observe, &phases{})
}

// renderFor adds the releases of the charts to hooks, and stores of them what the purpose allows.
func (r *pass) renderFor(ctx context.Context, c cluster, snapshot string, purpose release.Purpose, hooks *phases) ([]render.Component, error) {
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
	site, current := r.site(c), r.stored.CurrentSnapshot
	options := release.Options{Rollback: content.RollbackOf != "", Changed: current != "" && current != snapshot}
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
		options.Purpose = hooks.purposeOf(component, purpose)
		rendered, err := site.Render(ctx, component, options)
		if rendered != nil {
			hooks.add(rendered, options.Purpose)
		}
		return err
	})
}
