package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/prune"
)

// leftover is a child of the set that is not listed.
type leftover struct {
	prune.Removal
	scan    *scan
	outcome Outcome
}

// actionable reports whether pruning may write the child.
func (left *leftover) actionable() bool { return left.outcome == Waiting || left.outcome == Retained }

// leftovers returns the set's children that no set of the reconcile lists. Those that are to be pruned are Waiting.
func (l *listing) leftovers() (all []*leftover) {
	var others []*listing
	for i, s := range l.scans {
		// Two versions of a kind show the same objects.
		if slices.ContainsFunc(l.scans[:i], func(earlier *scan) bool { return earlier.Same(s.Place) && earlier.err == nil }) {
			continue
		}
		for _, child := range s.found {
			if l.byID[child.ID] != nil || !l.inSet(child) {
				continue
			}
			if others == nil && l.state != nil {
				others = l.state.syncedIn(l.Cluster)
			}
			if slices.ContainsFunc(others, func(other *listing) bool { return other.def != l.def && other.byID[child.ID] != nil }) {
				continue
			}
			left := &leftover{prune.Removal{Child: child, Forced: slices.Contains(l.deletes, child.ID)}, s, Waiting}
			switch {
			case !left.Forced && l.held(child.Object):
				left.outcome = Held
			case ownership.Terminating(child.Object):
				left.outcome = Deleting
			case left.Retained():
				left.outcome = Retained
			}
			all = append(all, left)
		}
	}
	return all
}

// retainContainers keeps the Namespaces and CRDs that hold the owner, or a child that stays in any of its sets.
func (l *listing) retainContainers(ctx context.Context, leftovers []*leftover) error {
	if !slices.ContainsFunc(leftovers, func(left *leftover) bool { return left.outcome == Waiting && left.IsContainer() }) {
		return nil
	}
	listings, err := l.allSets(ctx)
	errs := appendError(nil, err)
	kept, err := l.ownerRef(ctx)
	errs = appendError(errs, err)
	going := map[ownership.ID]bool{}
	for _, left := range leftovers {
		going[left.ID] = left.outcome == Waiting || left.outcome == Deleting
	}
	for _, other := range listings {
		errs = append(errs, other.scanErrors()...)
		for _, it := range other.items {
			kept = append(kept, it.Ref)
		}
		for _, s := range other.scans {
			for _, child := range s.found {
				if !going[child.ID] {
					kept = append(kept, child.Ref)
				}
			}
		}
	}
	for _, left := range leftovers {
		if left.outcome == Waiting && left.IsContainer() && slices.ContainsFunc(kept, left.Contains) {
			left.outcome = Retained
		}
	}
	return errors.Join(errs...)
}

// allSets returns the listing, those that have been synced in its cluster, and one for each other set that exists there.
func (l *listing) allSets(ctx context.Context) ([]*listing, error) {
	if l.state == nil {
		return []*listing{l}, nil
	}
	g := l.state.group
	listings, defs := append(l.state.syncedIn(l.Cluster), l), slices.Clone(g.sets)
	entries, err := l.state.entries(ctx)
	for _, e := range entries {
		if e.Cluster == l.Cluster && g.set(e.Set) == nil {
			defs = append(defs, g.setOrFormer(e.Set))
		}
	}
	for _, def := range defs {
		if err == nil && !slices.ContainsFunc(listings, func(other *listing) bool { return other.def == def }) {
			var other *session
			if other, err = l.state.newSession(ctx, def, l.Cluster); err == nil {
				other.client.Cluster = l.client.Cluster
				listings = append(listings, other.listUnnamed(ctx))
			}
		}
	}
	return listings, err
}

// ownerRef has the owner, if it lives in the session's cluster.
func (s *session) ownerRef(ctx context.Context) ([]ownership.Ref, error) {
	if s.Cluster != "" {
		return nil, nil
	}
	resource, err := s.client.Resource(ctx, s.Owner.Kind)
	return []ownership.Ref{{ID: s.Owner.ID(), Resource: resource}}, err
}

func (s *syncer) prune(ctx context.Context, leftovers []*leftover) error {
	errs := s.scanErrors()
	if slices.ContainsFunc(leftovers, (*leftover).actionable) {
		err := s.retainContainers(ctx, leftovers)
		// What cannot be seen may be inside a Namespace or CRD.
		errs = appendError(appendError(errs, err), s.remove(ctx, leftovers, err == nil && len(errs) == 0))
		errs = appendError(errs, s.retain(ctx, leftovers))
	}
	return errors.Join(appendError(errs, s.forgetEmptyPlaces(ctx))...)
}

func (s *syncer) remove(ctx context.Context, leftovers []*leftover, containers bool) error {
	leftovers = slices.DeleteFunc(slices.Clone(leftovers), func(left *leftover) bool {
		return left.outcome != Waiting && left.outcome != Deleting || left.IsContainer() && !containers
	})
	if !slices.ContainsFunc(leftovers, (*leftover).actionable) {
		return nil
	}
	orphans, err := s.state.orphaning(ctx)
	if err == nil && !orphans {
		err = s.state.confirm(ctx)
	}
	if err != nil {
		return err
	}
	removals := make([]*prune.Removal, len(leftovers))
	for i, left := range leftovers {
		removals[i] = &left.Removal
	}
	if !orphans {
		s.pruner().Remove(ctx, removals, s.held)
	}
	var errs []error
	for _, left := range leftovers {
		switch {
		case left.Err != nil:
			left.Err = describe(left.Err)
			left.outcome, errs = outcomeOf(left.Err), append(errs, fmt.Errorf("deleting %s: %w", left.ID, left.Err))
		case orphans || left.State == prune.Spared:
			left.outcome = Retained
		case left.State == prune.Gone:
			left.outcome = Pruned
		case left.State == prune.Deleting:
			left.outcome = Deleting
		}
		if left.Deleted {
			s.events.add(reasonPruned, s.describeID(left.ID))
		}
	}
	return errors.Join(errs...)
}

// retain reports the retained leftovers. It releases one that has been handed to another owner, and those that would
// keep the owner in a cluster that it is leaving.
func (s *syncer) retain(ctx context.Context, leftovers []*leftover) error {
	var errs []error
	for _, left := range leftovers {
		if left.outcome != Retained {
			continue
		}
		handedOver := left.Object.GetAnnotations()[AdoptAnnotation] != "" && !s.Owner.Invited(left.Object)
		leaving := s.Cluster != "" && len(s.items)+len(s.holds) == 0 && !ownership.Protected(left.Object)
		text := s.describeID(left.ID) + ", which is no longer listed"
		if left.Retained() && (handedOver || leaving) {
			errs = appendError(errs, describe(s.pruner().Release(ctx, left.Child, true)))
		} else if left.Retained() && !ownership.Protected(left.Object) {
			text += fmt.Sprintf("; to delete it and its data: kubectl annotate %s %s=%s", left.Kubectl(), PruneAnnotation, PruneEnabled)
		}
		s.events.add(reasonRetained, text)
	}
	return errors.Join(errs...)
}

// forgetEmptyPlaces drops the places that no longer hold anything from the inventory. The server has the last word,
// since nothing would ever find a child that the cache had yet to show.
func (s *syncer) forgetEmptyPlaces(ctx context.Context) error {
	var errs []error
	var empty []inventory.Place
	for _, sc := range s.scans {
		if sc.listed || sc.err != nil || !s.entry.Has(sc.Place) || slices.ContainsFunc(sc.found, s.inSet) {
			continue
		}
		if sc.served {
			own, err := s.liveList(ctx, sc.Place, sc.resource)
			if errs = appendError(errs, err); err != nil || len(own) > 0 {
				continue
			}
		}
		empty = append(empty, sc.Place)
	}
	if len(empty) > 0 {
		places := slices.DeleteFunc(slices.Clone(s.entry.Places), func(p inventory.Place) bool { return slices.ContainsFunc(empty, p.Same) })
		errs = appendError(errs, s.store(ctx, places, s.entry.Jobs))
	}
	return errors.Join(errs...)
}
