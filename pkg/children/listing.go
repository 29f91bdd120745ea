package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// listing is the objects given to one call, beside the children that exist. Making one writes nothing.
type listing struct {
	*session
	items []*item
	byID  map[ownership.ID]*item
	holds []labels.Selector
	// deletes has the entries of [Delete].
	deletes []ownership.ID
	scans   []*scan
}

// item is a listed child, and what came of it.
type item struct {
	apply.Desired
	held bool
	// ended is set by [Finished].
	ended inventory.JobState
	// scan is nil if the cluster does not serve the kind.
	scan *scan
	job  jobItem

	live kube.Object
	// note is nil unless it has been looked up.
	note *note
	// outcome is empty until it is known.
	outcome Outcome
	err     error
}

func (it *item) fail(err error) {
	it.err = describe(err)
	it.outcome = outcomeOf(it.err)
}

// scan is what a place holds of the owner's, in any set, sorted.
type scan struct {
	inventory.Place
	resource kube.Resource
	served   bool
	view     *view
	found    []ownership.Child
	err      error
	// listed is whether an item names the place, and written whether one that is not held does.
	listed, written bool
}

func (s *scan) lookup(id ownership.ID) kube.Object {
	if i, ok := sort.Find(len(s.found), func(i int) int { return id.Compare(s.found[i].ID) }); ok {
		return s.found[i].Object
	}
	return nil
}

// list identifies objs, and reads the caches for them and for the set's other children.
func (s *session) list(ctx context.Context, objs []reconciler.Object) (*listing, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	l := &listing{session: s, items: make([]*item, 0, len(objs)), byID: make(map[ownership.ID]*item, len(objs))}
	all := make([]item, len(objs))
	for i, obj := range objs {
		e := entryOf(obj)
		if e.selector != nil {
			l.holds = append(l.holds, e.selector)
		} else if !isNil(e.Object) {
			if err := l.add(ctx, &all[i], &e); err != nil {
				return nil, fmt.Errorf("entry %d of the set %q: %w", i+1, s.Set, err)
			}
		}
	}
	for _, it := range l.items {
		l.find(ctx, it)
	}
	l.scanUnnamed(ctx)
	l.findScalers(ctx)
	return l, nil
}

// listUnnamed is list with no objects, for a session that is connected.
func (s *session) listUnnamed(ctx context.Context) *listing {
	l := &listing{session: s}
	l.scanUnnamed(ctx)
	return l
}

func (l *listing) add(ctx context.Context, it *item, e *entry) error {
	it.Object, it.Options, it.held, it.ended = e.Object, e.options, e.held, e.ended
	switch err := l.identify(ctx, it); {
	case err != nil:
		return err
	case e.deleted && !e.held:
		l.deletes = append(l.deletes, it.ID)
		return nil
	case l.byID[it.ID] != nil:
		return reconciler.Permanent(fmt.Errorf("%s is listed twice", it.ID))
	}
	l.byID[it.ID], l.items = it, append(l.items, it)
	if it.err != nil {
		// Its scope is unknown, and it may exist in another version.
		l.byID[ownership.ID{Kind: it.Kind, Name: it.Name}] = it
	}
	return nil
}

func (l *listing) identify(ctx context.Context, it *item) (err error) {
	if it.Version, err = kube.KindOf(it.Object); err != nil {
		return reconciler.Permanent(err)
	}
	it.ID = ownership.ID{Kind: it.Version.GroupKind(), Namespace: cmp.Or(it.Object.GetNamespace(), l.Owner.Namespace), Name: it.Object.GetName()}
	if it.Name == "" {
		return reconciler.Permanent(fmt.Errorf("a %s has no name, and generateName could not find it again", it.Kind.Kind))
	}
	if problems := rest.IsValidPathSegmentName(it.Name); len(problems) > 0 {
		return reconciler.Permanent(fmt.Errorf("invalid name %q for a %s: it %s", it.Name, it.Kind.Kind, problems[0]))
	}
	if last := len(l.items) - 1; last >= 0 && l.items[last].err == nil && l.items[last].Version == it.Version && l.items[last].Namespace == it.Namespace {
		it.Resource = l.items[last].Resource
		return nil
	}
	if it.Namespace != l.Owner.Namespace || !slices.Contains(l.def.kinds, it.Version) {
		if err := (inventory.Place{Kind: it.Version, Namespace: it.Namespace}).Check(); err != nil {
			return reconciler.Permanent(err)
		}
	}
	switch it.Resource, err = l.client.Resource(ctx, it.Version); {
	case meta.IsNoMatchError(err):
		it.err = err
	case err != nil:
		return err
	case !it.Resource.Namespaced:
		it.Namespace = ""
	case it.Namespace == "":
		return reconciler.Permanent(fmt.Errorf("%s needs a namespace, since its owner has none", it.ID))
	}
	return nil
}

// find sets an item's live object, or its outcome if that cannot be known.
func (l *listing) find(ctx context.Context, it *item) {
	if it.err != nil {
		l.explainUnserved(ctx, it)
		return
	}
	p := inventory.Place{Kind: it.Version, Namespace: it.Namespace}
	if l.watchesAllNamespaces() {
		p.Namespace = ""
	}
	i := slices.IndexFunc(l.scans, func(s *scan) bool { return s.Place == p })
	if i < 0 {
		i, l.scans = len(l.scans), append(l.scans, &scan{Place: p, resource: it.Resource, served: true, listed: true})
		l.fill(ctx, l.scans[i])
	}
	it.scan = l.scans[i]
	it.scan.written = it.scan.written || !it.held
	if it.scan.err != nil {
		it.err, it.outcome = it.scan.err, outcomeOf(it.scan.err)
		return
	}
	if it.live = it.scan.lookup(it.ID); it.live == nil && it.scan.view != nil {
		// It may have lost its annotations.
		if obj, ok := it.scan.view.cache.Lookup(it.Namespace, it.Name); ok && obj.GetLabels()[l.Label] == string(l.Owner.UID) && l.Owns(it.ID, obj) {
			it.live = obj
		}
	}
	if it.held {
		it.outcome = Held
	}
	if it.Kind == ownership.Job {
		l.findJob(it)
	}
}

// explainUnserved handles an item whose kind the cluster lacks, and has the owner reconciled again when that changes.
func (l *listing) explainUnserved(ctx context.Context, it *item) {
	switch {
	case it.held:
		it.outcome, it.err = Held, nil
		return
	case l.state != nil:
		_, _, err := l.state.group.views.list(ctx, l.client.Cluster, inventory.Place{Kind: it.Version}, l.Owner.UID)
		if errors.Is(err, kube.ErrStale) {
			_, err = l.client.Resource(ctx, it.Version)
		}
		if err == nil {
			it.err = kube.ErrStale
		}
	}
	it.fail(it.err)
}

// scanUnnamed scans the recorded and the declared places that no item names.
func (l *listing) scanUnnamed(ctx context.Context) {
	for p := range l.places {
		if slices.ContainsFunc(l.scans, func(s *scan) bool { return s.Same(p) }) {
			continue
		}
		s := &scan{Place: p}
		if s.resource, s.served, s.err = l.locate(ctx, p); s.served {
			s.Kind.Version = s.resource.Version
			l.fill(ctx, s)
		}
		l.scans = append(l.scans, s)
	}
}

func (l *listing) fill(ctx context.Context, s *scan) {
	var objs []kube.Object
	if l.state != nil {
		s.view, objs, s.err = l.state.group.views.list(ctx, l.client.Cluster, s.Place, l.Owner.UID)
		s.found = l.own(s.Kind.GroupKind(), s.resource, objs)
		return
	}
	objs, err := l.client.List(ctx, s.resource.Path(s.Namespace, ""), l.selector())
	s.found, s.err = l.own(s.Kind.GroupKind(), s.resource, objs), describe(err)
	slices.SortFunc(s.found, func(a, b ownership.Child) int { return a.Compare(b.ID) })
}

// findScalers marks the items that one of the owner's autoscalers targets, in this set or another.
func (l *listing) findScalers(ctx context.Context) {
	mark := func(id ownership.ID, obj kube.Object) {
		if scaler := apply.ScalerOf(id.Kind); scaler != apply.NoScaler {
			kind, name := apply.ScaleTarget(obj)
			for _, it := range l.items {
				if it.Name == name && it.Kind.Kind == kind && it.Namespace == id.Namespace {
					it.Scaler = scaler
				}
			}
		}
	}
	for _, it := range l.items {
		if !it.held {
			mark(it.ID, it.Object)
		} else if it.live != nil {
			mark(it.ID, it.live)
		}
	}
	markLive := func(scans []*scan) {
		for _, s := range scans {
			for _, child := range s.found {
				if l.byID[child.ID] == nil {
					mark(child.ID, child.Object)
				}
			}
		}
	}
	markLive(l.scans)
	if l.state == nil {
		return
	}
	for _, def := range l.state.group.sets {
		if def == l.def {
			continue
		}
		other, err := l.state.newSession(ctx, def, l.Cluster)
		if err != nil {
			continue
		}
		for p := range other.places {
			if apply.ScalerOf(p.Kind.GroupKind()) != apply.NoScaler {
				s := &scan{Place: p}
				l.fill(ctx, s)
				markLive([]*scan{s})
			}
		}
	}
}

func (l *listing) held(obj kube.Object) bool {
	return slices.ContainsFunc(l.holds, func(s labels.Selector) bool { return s.Matches(labels.Set(obj.GetLabels())) })
}

func (l *listing) scanErrors() (errs []error) {
	for _, s := range l.scans {
		errs = appendError(errs, s.err)
	}
	return errs
}

// result describes the items, and after them the leftovers.
func (l *listing) result(leftovers []*leftover) (Live, error) {
	live := make(Live, len(l.items), len(l.items)+len(leftovers))
	var errs []error
	for i, it := range l.items {
		c := &live[i]
		*c = Child{
			Kind: it.Version, Namespace: it.Namespace, Name: it.Name, Outcome: it.outcome, Err: it.err, Held: it.held,
			Finished: it.job.finished(it.live), session: l.session, scan: it.scan, note: it.note, job: it.job.State,
		}
		c.Settled = it.outcome == Unchanged
		if c.Object = it.live; it.live != nil && !l.def.shared {
			var err error
			c.Object, err = apply.Convert(it.live, it.Object, it.Version)
			errs = appendError(errs, err)
		}
	}
	for _, left := range leftovers {
		live = append(live, Child{
			Kind: left.scan.Kind, Namespace: left.Namespace, Name: left.Name, Object: left.Object, Outcome: left.outcome, Err: left.Err,
			Unlisted: true, Held: left.outcome == Held, session: l.session, scan: left.scan,
		})
	}
	return live, errors.Join(errs...)
}
