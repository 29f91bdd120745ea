package remoteresource

import (
	"cmp"
	"context"
	"hash/crc32"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// groups finds the Placements that select a RemoteResource. A tracked list would run every RemoteResource of a
// namespace for each change to any Placement's status, so it tracks changes of spec alone.
type groups struct {
	placements watch.Lister[*v1alpha1.Placement]
	// Namespaces share these, so that none needs cleaning up.
	signals [256]*watch.Value[struct{}]
}

func newGroups(placements watch.Lister[*v1alpha1.Placement]) *groups {
	g := &groups{placements: placements}
	for i := range g.signals {
		g.signals[i] = watch.NewValue("the selectors of Placements", struct{}{})
	}
	placements.OnChange(func(before, after *v1alpha1.Placement) {
		if before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation {
			g.signal(cmp.Or(before, after).Namespace).Set(struct{}{})
		}
	})
	return g
}

func (g *groups) signal(namespace string) *watch.Value[struct{}] {
	return g.signals[uint8(crc32.ChecksumIEEE([]byte(namespace)))]
}

// of returns their names, sorted.
func (g *groups) of(ctx context.Context, resource *v1alpha1.RemoteResource) ([]string, error) {
	g.signal(resource.Namespace).Get(ctx)
	all, err := g.placements.List(context.Background(), resource.Namespace, nil)
	var names []string
	for _, p := range all {
		// The Placement itself reports an invalid selector.
		if selector, _ := targets.Group(p); selector.Matches(labels.Set(resource.Labels)) {
			names = append(names, p.Name)
		}
	}
	return names, err
}
