package children

import (
	"context"
	"errors"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Peek returns what [Set.Sync] would start from, and writes nothing. [Child.Settled] says which entries need no apply, so
// a run can decide what to [Hold] by the health of the rest. A change to any of them runs the owner again.
//
// It can be called any number of times, before or in place of Sync. Beside an error the result may lack children.
func (s *Set) Peek(ctx context.Context, owner reconciler.Object, objs ...reconciler.Object) (Live, error) {
	j, err := s.job(ctx, owner)
	if err != nil {
		return nil, err
	}
	live, err := j.peek(ctx, objs)
	return live, j.explain(err)
}

func (j *job) peek(ctx context.Context, objs []reconciler.Object) (Live, error) {
	if err := j.connect(ctx); err != nil {
		return nil, err
	}
	list, err := j.plan(ctx, objs)
	if err != nil {
		return nil, err
	}
	j.find(ctx, list)
	live, err := j.result(list)
	for i, w := range list {
		if live[i].Settled {
			m, _, err := j.pending(w)
			live[i].Settled = m == nil && err == nil
		}
	}
	errs := appendError(nil, err)
	for _, s := range j.scans {
		errs = appendError(errs, s.err)
	}
	return live, errors.Join(errs...)
}
