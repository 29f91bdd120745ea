package uninstall

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
)

// finalizers are the bundled controllers'. Another program that is built on Trimtab has others, with the same prefixes.
// The test of a whole uninstall fails if the controllers set one that is not here.
var finalizers = []string{
	inventoryPrefix + "application", inventoryPrefix + "binding", inventoryPrefix + "remoteresource",
	"trimtab.dev/in-use", "trimtab.dev/remoteresource", "trimtab.dev/rollout", "trimtab.dev/target",
}

func isOurs(finalizer string) bool { return slices.Contains(finalizers, finalizer) }

// armed returns the owners that a controller would clean up after, if they were deleted now. Orphan propagation is no
// guard against that: its finalizer may have gone again before the controller looks.
func armed(owners []owner) []dependents.Object {
	return slices.DeleteFunc(objectsOf(owners), func(o dependents.Object) bool {
		return o.DeletionTimestamp != nil || !slices.ContainsFunc(o.Finalizers, isOurs)
	})
}

// dropFinalizers leaves an owner whose deletion has begun since it was listed, since that has yet to become an orphaning one.
func (u *Uninstaller) dropFinalizers(ctx context.Context, o dependents.Object, dryRun []string) error {
	err := retry.RetryOnConflict(dependents.Conflicts, func() error {
		live, err := u.get(ctx, o)
		if live == nil || live.DeletionTimestamp != nil && o.DeletionTimestamp == nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(live.Finalizers), isOurs)
		if len(others) == len(live.Finalizers) {
			return nil
		}
		patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": live.ResourceVersion, "finalizers": others}})
		if err != nil {
			return err
		}
		_, err = u.cluster.Metadata.Resource(o.Kind.Resource).Namespace(o.Namespace).
			Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager, DryRun: dryRun})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot remove the finalizers of %s: %w", o.Ref(), err)
	}
	return nil
}

func stillArmed(o dependents.Object) error {
	return fmt.Errorf("something puts Trimtab's finalizers back on %s: stop any controller that runs with --leader-elect=false", o.Ref())
}
