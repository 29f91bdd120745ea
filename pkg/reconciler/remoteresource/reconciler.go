package remoteresource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/internal/targets"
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
	return outcomes.Err()
}

// Finalize lets go of the objects that the policy keeps. Package children then deletes what is still the owner's.
func (r *resourceReconciler) Finalize(ctx context.Context, resource *v1alpha1.RemoteResource) error {
	if deletes(resource) {
		return r.spareTenants(ctx, resource)
	}
	var errs []error
	for _, name := range r.remote.Clusters(resource) {
		// Only marks are left to remove, which is not worth waiting for a cluster that is down.
		letGo := r.remote.In(name).Abandon
		if resource.Spec.Policy == v1alpha1.PolicyOrphanOnDelete && resource.Annotations[children.OrphanAnnotation] == "" {
			if _, err := r.pool.Connect(ctx, resource, name); !targets.Failed(err) {
				letGo = r.remote.In(name).Release
			}
		}
		errs = append(errs, letGo(ctx, resource))
	}
	err := errors.Join(errs...)
	if targets.Failed(err) {
		return fmt.Errorf("deletion waits to remove the marks of ownership: %w; to leave them: %s", err, orphanCommand(resource, "all"))
	}
	return err
}

// spareTenants holds the deletion of a Namespace or CRD until what others have in it has gone, and lets go of one that
// holds something that is to stay.
func (r *resourceReconciler) spareTenants(ctx context.Context, resource *v1alpha1.RemoteResource) error {
	wish := resource.Annotations[children.OrphanAnnotation]
	if wish == "all" || slices.Contains(resource.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil
	}
	tenants, err := r.tenancy.around(ctx, resource)
	if err != nil || tenants == nil {
		return err
	}
	var errs []error
	for _, name := range r.remote.Clusters(resource) {
		in := r.remote.In(name)
		switch occupied, err := tenants.survey(ctx, resource, name, in); {
		case targets.Failed(err) && wish == "unreachable":
			reconciler.Warningf(ctx, "ChildrenLeft", "Leaving children behind: %v", err)
			errs = append(errs, in.Abandon(ctx, resource))
		case targets.Failed(err):
			errs = append(errs, fmt.Errorf("deletion waits: %w; to leave behind what cannot be reached: %s", err, orphanCommand(resource, "unreachable")))
		case err != nil:
			errs = append(errs, err)
		case occupied.stays(ctx):
			errs = append(errs, in.Release(ctx, resource))
		case len(occupied) > 0:
			// A change to the tenants runs it again.
			errs = append(errs, reconciler.Permanent(fmt.Errorf("deletion waits in cluster %s, since %s: delete or move them, or leave it there: %s",
				name, occupied[0], orphanCommand(resource, "all"))))
		}
	}
	return errors.Join(errs...)
}

func orphanCommand(resource *v1alpha1.RemoteResource, wish string) string {
	return fmt.Sprintf("kubectl annotate --overwrite remoteresources.trimtab.dev %s -n %s %s=%s", resource.Name, resource.Namespace, children.OrphanAnnotation, wish)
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
