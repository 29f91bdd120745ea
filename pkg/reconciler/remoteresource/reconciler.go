package remoteresource

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const maxPlacements = 10

type resourceReconciler struct {
	pool    *targets.Pool
	groups  *groups
	tenancy *tenancy
	remote  *children.Set
}

func (r *resourceReconciler) Reconcile(ctx context.Context, resource *v1alpha1.RemoteResource) error {
	placed, err := r.placed(ctx, resource)
	if err != nil {
		return err
	}
	parcel, err := pack(ctx, resource)
	if err != nil {
		return err
	}
	if parcel.tenants, err = r.tenancy.around(ctx, resource); err != nil {
		return err
	}
	if resource.Spec.Policy == v1alpha1.PolicyObserveOnly {
		if placed, err = r.standBack(ctx, resource, placed); err != nil {
			return err
		}
	}

	var mu sync.Mutex
	sights := map[string]*sight{}
	outcomes, err := r.pool.Sync(ctx, targets.Work{
		Owner: resource, Set: r.remote, Placed: placed, Leave: parcel.leave,
		Sync: func(ctx context.Context, target targets.Target, in *children.Set) error {
			seen, err := parcel.visit(ctx, target, in)
			mu.Lock()
			defer mu.Unlock()
			sights[target.Name] = seen
			return err
		},
	})
	if err != nil {
		return err
	}
	markClusters(resource, outcomes, sights)
	markReady(resource, placed, parcel.missing)
	err = outcomes.Err()
	for _, seen := range sights {
		if seen != nil && !seen.ReadyAt.IsZero() {
			err = errors.Join(err, reconciler.RequeueAfter(time.Until(seen.ReadyAt)))
		}
	}
	return err
}

func deletes(resource *v1alpha1.RemoteResource) bool {
	return resource.Spec.Policy == "" || resource.Spec.Policy == v1alpha1.PolicyManage
}

// placed follows the one Placement that selects the resource. With none or several, the resource stays where it is.
func (r *resourceReconciler) placed(ctx context.Context, resource *v1alpha1.RemoteResource) (targets.Placed, error) {
	names, err := r.groups.of(ctx, resource)
	if err != nil {
		return targets.Placed{}, err
	}
	resource.Status.Placements = names[:min(len(names), maxPlacements)]
	switch len(names) {
	case 0:
		return targets.Placed{Undecided: "no Placement's resourceSelector matches its labels"}, nil
	case 1:
		return r.pool.Placed(ctx, resource.Namespace, names[0])
	default:
		return targets.Placed{Undecided: fmt.Sprintf("the Placements %s all select it: change their selectors or its labels", targets.Few(names))}, nil
	}
}

// standBack forgets what an earlier policy delivered, without a request to its cluster, and returns where to look.
func (r *resourceReconciler) standBack(ctx context.Context, resource *v1alpha1.RemoteResource, placed targets.Placed) (_ targets.Placed, err error) {
	for _, name := range r.remote.Clusters(resource) {
		if err := r.remote.In(name).Abandon(ctx, resource); err != nil {
			return placed, err
		}
	}
	if placed.Undecided != "" {
		var names []string
		for _, c := range resource.Status.Clusters {
			if !c.Leaving {
				names = append(names, c.Name)
			}
		}
		placed.Targets, err = r.pool.Lookup(ctx, resource.Namespace, names)
	}
	return placed, err
}
