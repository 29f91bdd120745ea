// Package prune deletes children, and lets go of those that must stay. It acts only on the version of an object that it
// has checked, and checks again if another writer comes between.
package prune

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// State is where a child stands after a delete.
type State uint8

// The states.
const (
	// Pending is for a child that has not been deleted: it waits for its contents, or the delete failed.
	Pending State = iota
	Gone
	Deleting
	Spared
)

// Removal is a child to delete, and what came of that.
type Removal struct {
	ownership.Child
	// Forced deletes it even if it holds data.
	Forced bool

	State State
	// Deleted is set if this call's request did it.
	Deleted bool
	Err     error
}

// Retained reports whether the child must not be deleted.
func (r *Removal) Retained() bool {
	return ownership.Protected(r.Object) || !r.Forced && ownership.Retained(r.ID, r.Object)
}

// Pruner acts on the children of one scope.
type Pruner struct {
	Scope  *ownership.Scope
	Client client.Client
}

// rank orders deletions. An account's own permissions go after what it needs them for, and a Namespace or CRD goes last.
func rank(r *Removal) int {
	switch {
	case r.IsContainer():
		return 3
	case r.Kind.Group != rbacv1.GroupName:
		return 0
	case r.Kind.Kind == "Role" || r.Kind.Kind == "ClusterRole":
		return 2
	default:
		return 1
	}
}

// Remove deletes the children that are neither retained nor held, which may be nil. A Namespace or CRD waits until the
// others in it have gone, so that one that turns out to be protected is not lost with it.
func (p Pruner) Remove(ctx context.Context, removals []*Removal, held func(kube.Object) bool) {
	removals = slices.SortedStableFunc(slices.Values(removals), func(a, b *Removal) int { return rank(a) - rank(b) })
	for i, r := range removals {
		if ownership.Terminating(r.Object) {
			r.State = Deleting
			continue
		}
		if r.IsContainer() && slices.ContainsFunc(removals[:i], func(other *Removal) bool { return other.State != Gone && r.Contains(other.Ref) }) {
			continue
		}
		r.State = Gone
		err := p.retryOnConflict(ctx, r.Child, func(latest ownership.Child) error {
			if r.Child = latest; r.Retained() || !r.Forced && held != nil && held(r.Object) {
				r.State = Spared
				return nil
			}
			// By default a Job leaves its pods behind.
			terminating, err := p.Client.Delete(ctx, r.Child, metav1.DeletePropagationBackground)
			if r.Deleted = err == nil; terminating != nil {
				r.State, r.Object = Deleting, terminating
			}
			return err
		})
		if err != nil {
			r.State, r.Err = Pending, err
		}
		// Each further request would wait out its own timeout.
		if client.Unanswered(err) {
			return
		}
	}
}

// Release removes what ties a child to its owner. With reclaimable it leaves the owner's name, by which a later owner of
// that name takes it back.
func (p Pruner) Release(ctx context.Context, child ownership.Child, reclaimable bool) error {
	err := p.retryOnConflict(ctx, child, func(child ownership.Child) error {
		annotations := map[string]any{ownership.ChildAnnotation: nil, ownership.OwnerAnnotation: nil, ownership.DigestAnnotation: nil}
		if reclaimable {
			tag := p.Scope.Tag()
			tag.UID = ""
			annotations = map[string]any{ownership.ChildAnnotation: tag.Annotation(child.ID)}
		}
		changes := p.withoutReference(child)
		changes["labels"], changes["annotations"] = map[string]any{p.Scope.Label: nil}, annotations
		_, err := p.Client.PatchMetadata(ctx, child, changes)
		return err
	})
	if err != nil {
		return fmt.Errorf("releasing %s: %w", child.ID, err)
	}
	return nil
}

// Protect takes a retained child out of the garbage collector's reach. It remains the owner's.
func (p Pruner) Protect(ctx context.Context, child ownership.Child) error {
	exposed := func(child ownership.Child) bool {
		return ownership.Retained(child.ID, child.Object) && p.Scope.Owner.Collects(child.Object)
	}
	if !exposed(child) {
		return nil
	}
	err := p.retryOnConflict(ctx, child, func(child ownership.Child) (err error) {
		if exposed(child) {
			_, err = p.Client.PatchMetadata(ctx, child, p.withoutReference(child))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("protecting %s from its owner's deletion: %w", child.ID, err)
	}
	return nil
}

func (p Pruner) withoutReference(child ownership.Child) map[string]any {
	if !p.Scope.Owner.Collects(child.Object) {
		return map[string]any{}
	}
	if others := slices.DeleteFunc(slices.Clone(child.Object.GetOwnerReferences()), p.Scope.Owner.Is); len(others) > 0 {
		return map[string]any{"ownerReferences": others}
	}
	return map[string]any{"ownerReferences": nil}
}

// retryOnConflict calls act with the latest state of a child, until no other writer comes between. It does nothing once
// the child is gone, or is no longer in the scope's set.
func (p Pruner) retryOnConflict(ctx context.Context, child ownership.Child, act func(ownership.Child) error) error {
	for range client.Attempts {
		err := act(child)
		if apierrors.IsNotFound(err) {
			return nil
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		latest, err := p.Client.Get(ctx, child.Ref)
		if err != nil || latest == nil || p.Scope.SetOf(child.ID, latest) != p.Scope.Set {
			return err
		}
		child.Object = client.Trim(p.Scope.Controller, latest)
	}
	return client.ErrContended
}
