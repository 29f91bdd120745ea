package remoteresource

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const reasonDeletionWaits = "DeletionWaits"

// Finalize lets go of the objects that the policy keeps. Package children then deletes what is still the owner's.
func (r *resourceReconciler) Finalize(ctx context.Context, resource *v1alpha1.RemoteResource) error {
	prepare := r.letGo
	if deletes(resource) {
		prepare = r.spareTenants
	}
	err := prepare(ctx, resource)
	// The framework leaves a condition that Reconcile has set, which would hide the cause.
	if conditions := resource.Status.Manage(); targets.Failed(err) {
		conditions.MarkFalse(apis.ConditionReady, reasonDeletionWaits, "%s", targets.Brief(err.Error()))
	} else if err == nil && conditions.GetTopLevelCondition().GetReason() == reasonDeletionWaits {
		conditions.MarkUnknown(apis.ConditionReady, "Deleting", "deleting its objects")
	}
	return err
}

func (r *resourceReconciler) letGo(ctx context.Context, resource *v1alpha1.RemoteResource) error {
	var errs []error
	for _, name := range r.remote.Clusters(resource) {
		// Only labels and annotations are left to remove, which is not worth waiting for a cluster that is down.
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
		return fmt.Errorf("deletion waits to remove the ownership labels and annotations: %w; to leave them: %s", err, orphanCommand(resource, "all"))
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
		switch occupied, err := tenants.occupied(ctx, resource, name, in); {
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
			// A change to the tenants queues it again.
			errs = append(errs, reconciler.Permanent(fmt.Errorf("deletion waits in cluster %s, since %s: delete or move them, or leave it there: %s",
				name, occupied[0], orphanCommand(resource, "all"))))
		}
	}
	return errors.Join(errs...)
}

// deleteData deletes the manifest's own object even if it holds data, since deleting its RemoteResource asks for that.
// What the resource delivered under an earlier name is retained.
func (r *resourceReconciler) deleteData(ctx context.Context, owner reconciler.Object) error {
	resource := owner.(*v1alpha1.RemoteResource)
	manifest, invalid := parse(resource)
	if invalid != nil || !children.IsRetained(manifest) || manifest.GetAnnotations()[children.PruneAnnotation] == children.PruneDisabled {
		return nil //nolint:nilerr // A manifest that cannot be read names nothing to delete.
	}
	var errs []error
	for _, name := range r.remote.Clusters(resource) {
		live, err := r.remote.In(name).Sync(ctx, resource, children.Delete(manifest))
		if err == nil && slices.ContainsFunc(live, func(c children.Child) bool { return c.Outcome == children.Waiting }) {
			// It goes after what it holds.
			err = reconciler.RequeueAfter(0)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func orphanCommand(resource *v1alpha1.RemoteResource, wish string) string {
	return fmt.Sprintf("kubectl annotate --overwrite remoteresources.trimtab.dev %s -n %s %s=%s", resource.Name, resource.Namespace, children.OrphanAnnotation, wish)
}
