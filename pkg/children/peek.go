package children

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Peek is [Set.Plan] for computing desired values from live children. It asks the server about a child that the cache
// lacks, and so also returns an object that Sync would adopt. One that it may not adopt is a [ConflictError].
//
// If a child that Peek found absent exists after all, a Sync in the same reconcile writes nothing, and the owner is
// reconciled again. For a generated value that must then stay, [SetOnce] is simpler.
func (s *Set) Peek(ctx context.Context, owner reconciler.Object, objs ...reconciler.Object) (Live, error) {
	return s.plan(ctx, owner, objs, true)
}

// absence is a child that Peek has reported as absent.
type absence struct {
	ownership.Ref
	session *session
	// verified is set if the server has said so during this reconcile.
	verified bool
}

// peek looks for an item that the cache lacks. An absence that the server has confirmed before costs no request, and
// is verified only if the reconcile goes on to write.
func (l *listing) peek(ctx context.Context, it *item) error {
	a := &absence{Ref: it.Ref, session: l.session}
	if !l.recall(it.ID).absent {
		exists, err := l.lookUp(ctx, it)
		if err != nil {
			it.fail(err)
			return fmt.Errorf("%s: %w", it.ID, it.err)
		}
		if exists {
			return nil
		}
		a.verified = true
		l.remember(it.ID, func(m *memory) { m.absent = true })
	}
	l.state.mu.Lock()
	defer l.state.mu.Unlock()
	l.state.absent = append(l.state.absent, a)
	return nil
}

func (l *listing) lookUp(ctx context.Context, it *item) (exists bool, err error) {
	obj, err := l.client.Get(ctx, it.Ref)
	if obj == nil {
		return false, err
	}
	l.state.group.views.follow(ctx, l.client.Cluster, &it.Desired)
	if !l.Owns(it.ID, obj) {
		may, holder, err := l.applier().MayAdopt(ctx, it.ID, obj)
		if err != nil {
			return true, err
		}
		if !may {
			return true, l.conflict(it, obj, holder)
		}
	}
	it.live = client.Trim(l.Controller, obj)
	return true, nil
}

func (st *state) assumesAbsent(cluster string, id ownership.ID) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.ContainsFunc(st.absent, func(a *absence) bool { return a.ID == id && a.session.Cluster == cluster })
}

// verifyAbsent fails if a child exists that Peek has reported as absent. Any desired value may come from that report.
func (l *listing) verifyAbsent(ctx context.Context) error {
	l.state.mu.Lock()
	defer l.state.mu.Unlock()
	for _, a := range l.state.absent {
		// It may have reached the cache since.
		it := l.byID[a.ID]
		exists := it != nil && it.live != nil && a.session.Cluster == l.Cluster
		var err error
		if !exists && !a.verified {
			var obj *unstructured.Unstructured
			obj, err = a.session.client.Get(ctx, a.Ref)
			exists = obj != nil
		}
		if exists {
			a.session.remember(a.ID, func(m *memory) { m.absent = false })
			err = apply.ErrNotAbsent
		}
		if err != nil {
			return fmt.Errorf("%s: %w", a.ID, describe(err))
		}
		a.verified = true
	}
	return nil
}
