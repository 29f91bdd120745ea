package instance

import (
	"context"
	"fmt"
	"slices"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// render returns all of a snapshot's components or none. Each object has a namespace, even if its kind needs none.
func (r *run) render(ctx context.Context, s site, snapshot string) ([]render.Component, error) {
	content, err := r.snapshots.Load(ctx, r.namespace, snapshot)
	if err != nil {
		return nil, err
	}
	where := compose.Where{Namespace: r.namespace, Cluster: s.name, ClusterVersion: s.version}
	if s.local() {
		if where.ClusterVersion, err = r.version.Get(ctx); err != nil {
			return nil, err
		}
	}
	components, err := compose.Requests(content, where)
	if err != nil {
		return nil, err
	}
	for i := range components {
		c := &components[i]
		if c.Request.Chart, err = r.charts.Get(ctx, c.Request.Component.Definition); err != nil {
			return nil, fmt.Errorf("component %q: %w", c.Request.Name, err)
		}
		if c.Objects, err = r.renderer.Render(ctx, c.Request); err != nil {
			return nil, err
		}
		for _, obj := range c.Objects {
			if obj.Manifest.GetNamespace() == "" {
				obj.Manifest.SetNamespace(c.Request.Context.Namespace)
			}
		}
	}
	return components, compose.Distinct(components)
}

// moves reports whether a snapshot gives a component another namespace or instance name than it has now.
func (r *run) moves(ctx context.Context, to string) (bool, error) {
	if r.stored.CurrentSnapshot == "" || r.stored.CurrentSnapshot == to {
		return false, nil
	}
	var both [2]revision.Content
	for i, name := range []string{r.stored.CurrentSnapshot, to} {
		var err error
		if both[i], err = r.snapshots.Load(ctx, r.namespace, name); problemOf(err) != nil {
			return true, nil //nolint:nilerr // Without the old snapshot a move cannot be ruled out.
		} else if err != nil {
			return false, err
		}
	}
	was, is := both[0], both[1]
	return was.Namespace != is.Namespace || slices.ContainsFunc(was.Spec.Components, func(old v1alpha1.Component) bool {
		return slices.ContainsFunc(is.Spec.Components, func(c v1alpha1.Component) bool {
			return c.Name == old.Name && c.InstanceName != old.InstanceName
		})
	}), nil
}
