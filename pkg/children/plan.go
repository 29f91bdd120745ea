package children

import (
	"context"
	"errors"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Plan returns what [Set.Sync] would do with objs, as far as the caches tell, and makes no request. A reconcile can so
// decide what to [Hold]. With no objects it returns all the set's children. A change to any of them has the owner
// reconciled again.
//
// An object that exists and is not yet the owner's shows as one to be created, so compute no value from a child's absence
// here: see [Set.Peek]. It can be called any number of times. Beside an error the result may lack children.
func (s *Set) Plan(ctx context.Context, owner reconciler.Object, objs ...reconciler.Object) (Live, error) {
	return s.plan(ctx, owner, objs, false)
}

func (s *Set) plan(ctx context.Context, owner reconciler.Object, objs []reconciler.Object, peek bool) (Live, error) {
	opened, err := s.open(ctx, owner, false)
	if err != nil {
		return nil, err
	}
	l, err := opened.list(ctx, objs)
	if err != nil {
		return nil, opened.explain(err)
	}
	errs := l.scanErrors()
	for _, it := range l.items {
		if peek && it.live == nil && it.scan != nil && (it.outcome == "" || it.outcome == Held) {
			errs = appendError(errs, l.peek(ctx, it))
		}
		if it.outcome == "" {
			l.predict(it)
		}
	}
	live, err := l.plannedResult(ctx)
	if s.def.shared && !peek && err == nil && len(errs) == 0 {
		l.keepPlanned(objs)
	}
	return live, opened.explain(errors.Join(appendError(errs, err)...))
}

func (l *listing) predict(it *item) {
	fingerprint := apply.FingerprintOf(&l.Scope, &it.Desired, it.live)
	switch m := l.recall(it.ID); {
	case it.live == nil:
		it.outcome = Created
	case ownership.Terminating(it.live):
		it.outcome = Waiting
	case m.contested:
		it.outcome, it.err = Contested, &ContestedError{Field: m.repairs.Field, Manager: m.repairs.Manager}
	case l.settled(it, fingerprint):
		it.outcome = Unchanged
	default:
		action, err := apply.Predict(&l.Scope, &it.Desired, it.live)
		if it.outcome = outcomes[action]; err != nil {
			it.fail(err)
		} else if action == apply.None {
			l.prove(it, fingerprint)
		}
	}
}

// plannedResult is the result in which each leftover that may be pruned is.
func (l *listing) plannedResult(ctx context.Context) (Live, error) {
	leftovers := l.leftovers()
	unknown := l.retainContainers(ctx, leftovers)
	for _, left := range leftovers {
		if left.outcome == Waiting {
			left.outcome = Pruned
		}
	}
	live, err := l.result(leftovers)
	return live, errors.Join(unknown, err)
}

// planned is a listing that has only been predicted, and what it was made from.
type planned struct {
	*listing
	objs []reconciler.Object
}

// keepPlanned leaves out a listing with a Job or a failure, whose outcomes a sync arrives at differently.
func (l *listing) keepPlanned(objs []reconciler.Object) {
	if slices.ContainsFunc(l.items, func(it *item) bool { return it.err != nil || it.Kind == ownership.Job }) {
		return
	}
	l.state.mu.Lock()
	defer l.state.mu.Unlock()
	l.state.planned = append(slices.DeleteFunc(l.state.planned, l.samePlace), planned{l, slices.Clone(objs)})
}

func (s *session) samePlace(p planned) bool { return p.def == s.def && p.Cluster == s.Cluster }

// takePlanned returns the listing that a plan made of objs, with only the outcomes that need no write, or nil.
func (s *session) takePlanned(objs []reconciler.Object) *listing {
	s.state.mu.Lock()
	defer s.state.mu.Unlock()
	i := slices.IndexFunc(s.state.planned, s.samePlace)
	if i < 0 || s.state.planned[i].Account != s.Account || !slices.Equal(s.state.planned[i].objs, objs) {
		return nil
	}
	l := s.state.planned[i].listing
	for _, it := range l.items {
		if it.outcome != Unchanged && it.outcome != Held {
			it.outcome = ""
		}
	}
	return l
}
