package prune

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
)

// Group is what one set of a terminating owner has in one cluster.
type Group struct {
	Pruner
	Children []ownership.Child
	// Err is why not all of them could be listed.
	Err error
}

// Report is how far the clean-up of one cluster has come.
type Report struct {
	// Exposed is why a child that must stay still has its ownerReference, and would go with the owner.
	Exposed error
	// Failed is why children would be left behind if the owner went now.
	Failed error
	// Blind is set if not all the children could be listed.
	Blind bool
	// Remaining is what has yet to go, and Retained what stays.
	Remaining []ownership.Child
	Retained  []ownership.ID
}

// CleanUp deletes the children in one cluster that the garbage collector cannot, and releases those that stay: all of
// them with orphan set. kept has further objects that no Namespace or CRD may take with it.
func CleanUp(ctx context.Context, groups []*Group, kept []ownership.Ref, orphan bool) (r Report) {
	for _, g := range groups {
		r.Failed = errors.Join(r.Failed, g.Err)
		for _, child := range g.Children {
			if retained(child) {
				kept, r.Retained = append(kept, child.Ref), append(r.Retained, child.ID)
			}
		}
	}
	// What cannot be seen may be inside a Namespace or CRD.
	r.Blind = r.Failed != nil
	stays := func(child ownership.Child) bool {
		return orphan || retained(child) || slices.ContainsFunc(kept, child.Contains)
	}
	if r.release(ctx, groups, stays, orphan); orphan || client.Unanswered(r.Failed) {
		return r
	}
	for _, containers := range []bool{false, true} {
		inside := slices.Clone(r.Remaining)
		for _, g := range groups {
			var removals []*Removal
			for _, child := range g.Children {
				switch {
				case child.IsContainer() != containers || stays(child) || g.Scope.Owner.Collects(child.Object):
				case containers && (r.Blind || slices.ContainsFunc(inside, func(other ownership.Child) bool { return child.Contains(other.Ref) })):
					r.Remaining = append(r.Remaining, child)
				default:
					removals = append(removals, &Removal{Child: child})
				}
			}
			r.remove(ctx, g, removals)
		}
	}
	if r.Failed == nil && r.Exposed == nil && slices.ContainsFunc(r.Remaining, func(c ownership.Child) bool { return ownership.Terminating(c.Object) }) {
		removeCollected(ctx, groups)
	}
	return r
}

// retained is false for a child whose deletion somebody has already asked for, which is then waited for.
func retained(child ownership.Child) bool {
	return ownership.Protected(child.Object) || ownership.Retained(child.ID, child.Object) && !ownership.Terminating(child.Object)
}

// release lets go of a Namespace or CRD before what it stays for, without which a later attempt would delete it.
func (r *Report) release(ctx context.Context, groups []*Group, stays func(ownership.Child) bool, orphan bool) {
	var unreleased []ownership.Ref
	for _, containers := range []bool{true, false} {
		for _, g := range groups {
			for _, child := range g.Children {
				if child.IsContainer() != containers || !stays(child) {
					continue
				}
				var err error
				if slices.ContainsFunc(unreleased, func(container ownership.Ref) bool { return container.Contains(child.Ref) }) {
					err = g.Protect(ctx, child)
				} else {
					err = g.Release(ctx, child, child.HoldsData() || !orphan)
				}
				switch {
				case err == nil:
				case g.Scope.Owner.Collects(child.Object):
					r.Exposed = errors.Join(r.Exposed, err)
				case retained(child) && apierrors.IsForbidden(err):
					// It stays anyway, and an owner's UID that no longer exists ties it to nothing.
				default:
					r.Failed = errors.Join(r.Failed, err)
				}
				if err != nil && containers && !orphan && !retained(child) {
					unreleased = append(unreleased, child.Ref)
				}
				if client.Unanswered(err) {
					r.Failed = errors.Join(r.Failed, err)
					return
				}
			}
		}
	}
}

func (r *Report) remove(ctx context.Context, g *Group, removals []*Removal) {
	g.Remove(ctx, removals, nil)
	for _, removal := range removals {
		if removal.Err != nil {
			r.Failed = errors.Join(r.Failed, fmt.Errorf("deleting %s: %w", removal.ID, removal.Err))
		}
		if removal.State != Gone {
			r.Remaining = append(r.Remaining, removal.Child)
		}
	}
}

// removeCollected deletes what the garbage collector would delete only after the owner, since a terminating child may be
// waiting for it, as a volume does for its claim. What fails is still the collector's, and so is a child with a second owner.
func removeCollected(ctx context.Context, groups []*Group) {
	for _, g := range groups {
		var removals []*Removal
		for _, child := range g.Children {
			if g.Scope.Owner.Collects(child.Object) && len(child.Object.GetOwnerReferences()) == 1 && !child.IsContainer() {
				removals = append(removals, &Removal{Child: child})
			}
		}
		g.Remove(ctx, removals, nil)
	}
}
