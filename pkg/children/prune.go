package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// leftovers returns the set's children that no set of the run lists or holds.
func (j *job) leftovers() []found {
	var left []found
	for _, s := range j.scans {
		for _, f := range s.found {
			if j.listed[f.id] == nil && markOf(f.obj).set == j.def.name && !j.held(f.obj) {
				left = append(left, f)
			}
		}
	}
	if len(left) == 0 {
		return nil
	}
	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	j.state.beside(j, func(other *job) {
		left = slices.DeleteFunc(left, func(f found) bool { return other.listed[f.id] != nil })
	})
	return left
}

func (j *job) prune(ctx context.Context) error {
	var errs []error
	for _, s := range j.scans {
		errs = appendError(errs, s.err)
	}
	left := slices.DeleteFunc(j.leftovers(), func(f found) bool { return protected(f.obj) })
	if slices.ContainsFunc(left, func(f found) bool { return f.container() }) {
		// What cannot be seen may be inside.
		kept, err := j.kept(ctx, left)
		errs = appendError(errs, err)
		left = slices.DeleteFunc(left, func(f found) bool { return f.container() && (len(errs) > 0 || slices.ContainsFunc(kept, f.contains)) })
	}
	if slices.ContainsFunc(left, func(f found) bool { return !terminating(f.obj) }) && !j.abandoning() {
		err := j.confirm(ctx)
		if err == nil {
			_, err = j.remove(ctx, left)
		}
		errs = appendError(errs, err)
	}
	return errors.Join(appendError(errs, j.forget(ctx))...)
}

// kept returns the owner, and whatever it lists or has in any set besides doomed. No Namespace or CRD that holds one of
// these may be deleted.
func (j *job) kept(ctx context.Context, doomed []found) ([]ref, error) {
	kept, err := j.ownerRef(ctx)
	errs := appendError(nil, err)
	j.state.mu.Lock()
	j.state.beside(j, func(other *job) {
		for _, w := range other.listed {
			kept = append(kept, w.ref)
		}
	})
	records, err := j.inventoryOf(j.state.run.Subject.Object())
	j.state.mu.Unlock()
	errs = appendError(errs, err)
	sets := slices.Clone(j.sets)
	for _, r := range records {
		if r.Cluster == j.cluster && j.set(r.Set) == nil {
			sets = append(sets, j.former(r.Set))
		}
	}
	gone := map[id]bool{}
	for _, f := range doomed {
		gone[f.id] = true
	}
	for _, def := range sets {
		other, err := j.state.newJob(def, j.cluster)
		if err != nil {
			return nil, err
		}
		other.conn = j.conn
		other.survey(ctx)
		for _, s := range other.scans {
			errs = appendError(errs, s.err)
			for _, f := range s.found {
				if !gone[f.id] {
					kept = append(kept, f.ref)
				}
			}
		}
	}
	return kept, errors.Join(errs...)
}

// ownerRef has the owner, if it lives in the job's cluster.
func (j *job) ownerRef(ctx context.Context) ([]ref, error) {
	if j.cluster != "" {
		return nil, nil
	}
	resource, err := j.home.Resource(ctx, j.owner.kind)
	return []ref{{j.owner.id(), resource}}, err
}

// rank orders deletions. An account's own rights go after what it needs them for, and a Namespace or CRD goes last.
func rank(f found) int {
	switch {
	case f.container():
		return 3
	case f.kind.Group != rbacv1.GroupName:
		return 0
	case f.kind.Kind == "Role" || f.kind.Kind == "ClusterRole":
		return 2
	default:
		return 1
	}
}

// remove deletes children that are not protected, and returns those that still exist. A Namespace or CRD waits until
// the others in it have gone, so that one that turns out to be protected is not lost with it.
func (j *job) remove(ctx context.Context, doomed []found) (remaining []found, err error) {
	slices.SortStableFunc(doomed, func(a, b found) int { return rank(a) - rank(b) })
	var errs []error
	for i, f := range doomed {
		stays := terminating(f.obj) || f.container() && slices.ContainsFunc(remaining, func(other found) bool { return f.contains(other.ref) })
		if !stays {
			err := j.insist(ctx, f, func(f found) (err error) {
				if stays = protected(f.obj) || j.held(f.obj); !stays {
					stays, err = j.delete(ctx, f)
				}
				return err
			})
			if err != nil {
				errs, stays = append(errs, fmt.Errorf("deleting %s: %w", f.id, err)), true
			}
			if unanswered(err) {
				return append(remaining, doomed[i:]...), errors.Join(errs...)
			}
		}
		if stays {
			remaining = append(remaining, f)
		}
	}
	return remaining, errors.Join(errs...)
}

// forget drops the places that no longer hold anything from the record. The server has the last word, since nothing
// would ever find a child that the cache had yet to show.
func (j *job) forget(ctx context.Context) error {
	mine := func(f found) bool { return markOf(f.obj).set == j.def.name }
	var errs []error
	var empty []*scan
	for _, s := range j.scans {
		if s.listed || s.err != nil || !slices.ContainsFunc(j.recorded.Places, s.same) || slices.ContainsFunc(s.found, mine) {
			continue
		}
		if s.view != nil {
			own, err := j.uncached(ctx, s)
			if errs = appendError(errs, err); err != nil || slices.ContainsFunc(own, mine) {
				continue
			}
		}
		empty = append(empty, s)
	}
	if len(empty) > 0 {
		places := slices.DeleteFunc(slices.Clone(j.recorded.Places), func(p place) bool {
			return slices.ContainsFunc(empty, func(s *scan) bool { return s.same(p) })
		})
		errs = appendError(errs, j.store(ctx, places, j.guarded()))
	}
	return errors.Join(errs...)
}
