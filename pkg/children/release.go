package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Release lets go of all the owner's children in this set: they stay, and belong to no one. It takes the place of
// [Set.Sync] in a run, and can be called in Finalize.
func (s *Set) Release(ctx context.Context, owner reconciler.Object) error {
	j, err := s.start(ctx, owner)
	if err != nil {
		return err
	}
	if err := j.connect(ctx); err != nil {
		return j.explain(err)
	}
	own, err := j.everything(ctx)
	errs := appendError(nil, err)
	for _, f := range own {
		errs = appendError(errs, j.release(ctx, f))
	}
	if len(errs) > 0 {
		return j.explain(errors.Join(errs...))
	}
	return j.store(ctx, nil, false)
}

// Abandon forgets the owner's children of this set in another cluster, without asking it: they are never deleted. It is
// for a cluster that is gone for good, and takes the place of [Set.Sync] in a run.
func (s *Set) Abandon(ctx context.Context, owner reconciler.Object) error {
	j, err := s.start(ctx, owner)
	if err != nil {
		return err
	}
	if j.cluster == "" {
		return reconciler.Permanent(errors.New("only children in another cluster can be abandoned: use Release"))
	}
	return j.store(ctx, nil, false)
}

// everything asks the server for the set's children. Beside an error it returns those that it did find.
func (j *job) everything(ctx context.Context) ([]found, error) {
	places := slices.Clone(j.recorded.Places)
	for _, kind := range j.def.kinds {
		if p := (place{kind, j.owner.namespace}); j.implied(p) && !slices.ContainsFunc(places, p.same) {
			places = append(places, p)
		}
	}
	var own []found
	var errs []error
	for _, p := range places {
		resource, served, err := j.locate(ctx, p)
		if served {
			var some []found
			some, err = j.uncached(ctx, &scan{place: p, resource: resource})
			own = append(own, some...)
		}
		if errs = appendError(errs, err); unanswered(err) {
			break
		}
	}
	return slices.DeleteFunc(own, func(f found) bool { return markOf(f.obj).set != j.def.name }), errors.Join(errs...)
}

// release removes all that ties a child to its owner.
func (j *job) release(ctx context.Context, f found) error {
	err := j.insist(ctx, f, func(f found) error {
		changes := j.withoutReference(f)
		changes["labels"] = object{j.label: nil}
		changes["annotations"] = object{childAnnotation: nil, ownerAnnotation: nil, digestAnnotation: nil}
		_, err := j.patchMetadata(ctx, f, changes)
		return err
	})
	if err != nil {
		return fmt.Errorf("letting go of %s: %w", f.id, err)
	}
	return nil
}

// protect takes the set's protected children out of the garbage collector's reach. They remain the owner's.
func (j *job) protect(ctx context.Context) error {
	var errs []error
	for _, s := range j.scans {
		for _, f := range s.found {
			if f.obj = j.latest(f); f.obj == nil || !protected(f.obj) || !j.refers(f.obj) || markOf(f.obj).set != j.def.name {
				continue
			}
			err := j.insist(ctx, f, func(f found) (err error) {
				if protected(f.obj) && j.refers(f.obj) {
					_, err = j.patchMetadata(ctx, f, j.withoutReference(f))
				}
				return err
			})
			if err != nil {
				errs = append(errs, fmt.Errorf("protecting %s from its owner's deletion: %w", f.id, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (j *job) withoutReference(f found) object {
	if !j.refers(f.obj) {
		return object{}
	}
	if others := slices.DeleteFunc(slices.Clone(f.obj.GetOwnerReferences()), j.owner.is); len(others) > 0 {
		return object{"ownerReferences": others}
	}
	return object{"ownerReferences": nil}
}
