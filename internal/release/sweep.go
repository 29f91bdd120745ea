package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

var (
	patchOptions = metav1.PatchOptions{FieldManager: "trimtab-release"}
	errLastOwner = errors.New("its other owners no longer exist or are being deleted, so without this reference it would be collected; " +
		"remove their ownerReferences first")
)

// sweep makes one pass over the cluster. It reports whether a reference went
// away, by its own doing or another's, in which case the pass proves nothing.
func (r *releaser) sweep(ctx context.Context) (changed bool, problems []string) {
	kinds, problems := r.discover()
	found, unlisted := r.find(ctx, kinds)
	problems = append(problems, unlisted...)
	var (
		mu    sync.Mutex
		group errgroup.Group
	)
	group.SetLimit(concurrency)
	for _, d := range found {
		group.Go(func() error {
			err := r.free(ctx, kinds, d)
			mu.Lock()
			defer mu.Unlock()
			if err != nil && !r.vanished(ctx, d, err) {
				problems = append(problems, fmt.Sprintf("cannot release %s: %v", d.object(), err))
				return nil
			}
			changed = true
			if err == nil {
				r.record(d)
			}
			return nil
		})
	}
	_ = group.Wait()
	return changed, problems
}

// vanished tells a deleted object from an API that answers a patch with 404.
func (r *releaser) vanished(ctx context.Context, d dependent, patchErr error) bool {
	if !apierrors.IsNotFound(patchErr) {
		return false
	}
	_, err := r.metadata.Resource(d.kind.resource).Namespace(d.namespace).Get(ctx, d.name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

// free removes the chosen references from one object.
func (r *releaser) free(ctx context.Context, kinds []kind, d dependent) error {
	client := r.metadata.Resource(d.kind.resource).Namespace(d.namespace)
	return retry.RetryOnConflict(conflicts, func() error {
		kept := slices.DeleteFunc(slices.Clone(d.references), r.chosen)
		switch {
		case len(kept) == len(d.references):
			return nil
		case len(kept) == 0:
			kept = nil
		default:
			if err := r.survives(ctx, kinds, d, kept); err != nil {
				return err
			}
		}
		if r.DryRun {
			return nil
		}
		patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": d.version, "ownerReferences": kept}})
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, d.name, types.MergePatchType, patch, patchOptions)
		if apierrors.IsConflict(err) {
			fresh, getErr := client.Get(ctx, d.name, metav1.GetOptions{})
			if getErr != nil {
				return getErr
			}
			d = newDependent(d.kind, fresh)
		}
		return err
	})
}

// survives returns nil only if one of the kept references is known to keep the object from the garbage collector.
func (r *releaser) survives(ctx context.Context, kinds []kind, d dependent, kept []metav1.OwnerReference) error {
	verdict := errLastOwner
	for _, ref := range kept {
		gone, err := r.gone(ctx, kinds, d, ref)
		if err != nil {
			verdict = fmt.Errorf("cannot tell whether its other owner, %s %s, still exists: %w", ref.Kind, ref.Name, err)
		} else if !gone {
			return nil
		}
	}
	return verdict
}

// gone reports whether an owner is absent, or will take its dependents with it. An
// illegal reference stops it from judging a cluster-scoped object at all, so
// removing that reference would have the object collected when it next looks.
func (r *releaser) gone(ctx context.Context, kinds []kind, d dependent, ref metav1.OwnerReference) (bool, error) {
	group := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.resource.Group == group && k.name == ref.Kind })
	if i < 0 || kinds[i].namespaced && !d.kind.namespaced {
		return false, nil
	}
	namespace := d.namespace
	if !kinds[i].namespaced {
		namespace = ""
	}
	owner, err := r.metadata.Resource(kinds[i].resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	going := owner.DeletionTimestamp != nil && !slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents)
	return owner.UID != ref.UID || going, nil
}
