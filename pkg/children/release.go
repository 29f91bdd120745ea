package children

import (
	"context"
	"errors"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Release lets go of all the owner's children in this set: they stay, and belong to no one. It takes the place of
// [Set.Sync] in a reconcile, and can be called in Finalize.
func (s *Set) Release(ctx context.Context, owner reconciler.Object) error {
	opened, err := s.open(ctx, owner, true)
	if err != nil {
		return err
	}
	own, err := opened.liveListAll(ctx)
	errs := appendError(nil, err)
	for _, child := range own {
		errs = appendError(errs, describe(opened.pruner().Release(ctx, child, child.HoldsData())))
	}
	if len(errs) > 0 {
		return opened.explain(errors.Join(errs...))
	}
	return opened.abandon(ctx)
}

// Abandon forgets the owner's children of this set in another cluster, without asking it: they are never deleted. It is
// for a cluster that is gone for good, and takes the place of [Set.Sync] in a reconcile.
func (s *Set) Abandon(ctx context.Context, owner reconciler.Object) error {
	opened, err := s.open(ctx, owner, true)
	if err != nil {
		return err
	}
	if s.cluster == "" {
		return reconciler.Permanent(errors.New("only children in another cluster can be abandoned: use Release"))
	}
	return opened.abandon(ctx)
}
