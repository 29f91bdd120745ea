package remoteresource

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// groups finds the Placements that select a RemoteResource.
type groups struct {
	placements watch.Lister[*v1alpha1.Placement]
}

// newGroups ignores Placements' statuses, or each change to one would reconcile every RemoteResource of its namespace.
func newGroups(placements watch.Lister[*v1alpha1.Placement]) *groups {
	return &groups{placements.When(watch.GenerationChanged)}
}

// of returns their names, sorted.
func (g *groups) of(ctx context.Context, resource *v1alpha1.RemoteResource) ([]string, error) {
	all, err := g.placements.List(ctx, resource.Namespace, nil)
	var names []string
	for _, p := range all {
		// The Placement itself reports an invalid selector.
		if selector, _ := targets.Group(p); selector.Matches(labels.Set(resource.Labels)) {
			names = append(names, p.Name)
		}
	}
	return names, err
}
