package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type targetReconciler struct {
	pool      *targets.Pool
	resources watch.Lister[*v1alpha1.RemoteResource]
	bindings  watch.Lister[*v1alpha1.ApplicationBinding]
}

func (r *targetReconciler) Reconcile(ctx context.Context, target *v1alpha1.Target) error {
	_, err := r.report(ctx, target, "")
	return err
}

// Finalize holds a Target that has deliveries, so that those deleted along with it can still clean up.
func (r *targetReconciler) Finalize(ctx context.Context, target *v1alpha1.Target) error {
	users, err := r.users(ctx, target)
	if err != nil || len(users) == 0 {
		return err
	}
	if target.Annotations[children.OrphanAnnotation] == "all" {
		reconciler.Warningf(ctx, "ChildrenLeft", "Leaving in the cluster the objects of %s", targets.Few(users))
		return nil
	}
	wait := fmt.Sprintf("deletion waits for the deliveries of %s: delete or move them, or leave their objects in the cluster: %s",
		targets.Few(users), annotate(target, children.OrphanAnnotation, "all"))
	if reported, err := r.report(ctx, target, wait); reported {
		reconciler.Warningf(ctx, "InUse", "%s", wait)
	} else if err != nil {
		return err
	}
	// A change to the users comes sooner.
	return reconciler.RequeueAfter(time.Hour)
}

// report marks Ready, with wait added to its message. It leaves the status alone while the probe has no verdict.
func (r *targetReconciler) report(ctx context.Context, target *v1alpha1.Target, wait string) (reported bool, err error) {
	conditions := target.Status.Manage()
	seen, err := r.pool.Inspect(ctx, target)
	if err == nil {
		err = r.accept(ctx, target, seen)
	}
	switch problem, ok := errors.AsType[*targets.Unavailable](err); {
	case err == nil && wait == "":
		conditions.MarkTrue(apis.ConditionReady)
	case err == nil:
		conditions.MarkTrueWithReason(apis.ConditionReady, "InUse", "%s", wait)
	case !ok:
		return false, err
	case problem.Pending():
		return false, nil
	case wait == "":
		conditions.MarkFalse(apis.ConditionReady, problem.Reason, "%s", problem.Message)
	default:
		conditions.MarkFalse(apis.ConditionReady, problem.Reason, "%s; %s", problem.Message, wait)
	}
	return true, nil
}

// accept records the cluster in the status, which is what lets deliveries go to it.
func (r *targetReconciler) accept(ctx context.Context, target *v1alpha1.Target, seen targets.Sighting) error {
	status := &target.Status
	if !seen.Matches(target) {
		users, err := r.users(ctx, target)
		if err != nil {
			return err
		}
		if len(users) > 0 && target.Annotations[v1alpha1.AcceptClusterAnnotation] != seen.Identity() {
			return &targets.Unavailable{Reason: "ClusterChanged", Message: fmt.Sprintf(
				"the kubeconfig leads to another cluster than the one at %s that holds the deliveries of %s: restore it, "+
					"or leave those there and deliver anew: %s",
				status.Server, targets.Few(users), annotate(target, v1alpha1.AcceptClusterAnnotation, seen.Identity()))}
		}
		status.ClusterID = ""
	}
	status.Server, status.Version, status.ClusterID = seen.Server, seen.Version, cmp.Or(seen.ID, status.ClusterID)
	return nil
}

// users names the objects that may have children in the Target's cluster.
func (r *targetReconciler) users(ctx context.Context, target *v1alpha1.Target) ([]string, error) {
	bindings, err := usersAmong(ctx, r.bindings, "ApplicationBinding", target)
	if err != nil {
		return nil, err
	}
	resources, err := usersAmong(ctx, r.resources, "RemoteResource", target)
	return append(bindings, resources...), err
}

func usersAmong[T reconciler.Object](ctx context.Context, lister watch.Lister[T], kind string, target *v1alpha1.Target) ([]string, error) {
	owners, err := lister.List(ctx, target.Namespace, nil)
	var users []string
	for _, owner := range owners {
		if slices.Contains(children.ClustersOf(owner), target.Name) {
			users = append(users, kind+" "+owner.GetName())
		}
	}
	return users, err
}

func annotate(target *v1alpha1.Target, key, value string) string {
	return fmt.Sprintf("kubectl annotate --overwrite targets.trimtab.dev %s -n %s %s=%s", target.Name, target.Namespace, key, value)
}
