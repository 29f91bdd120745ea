package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/prune"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// routineWait is how long a wait goes unreported.
const routineWait = 30 * time.Second

func overdue(since time.Time) bool { return time.Since(since) > routineWait }

// cleanup is one attempt at the children of a terminating owner.
type cleanup struct {
	*state
	// orphans is whether they all stay, and wish is the owner's OrphanAnnotation.
	orphans bool
	wish    string
}

// cleanUp removes the children that the garbage collector cannot, and saves from it those that are retained.
func (g *setGroup) cleanUp(ctx context.Context, owner kube.Object) error {
	st := g.newState(loop.From(ctx))
	defer g.owners.setActive(st.owner.UID, nil)
	c := &cleanup{state: st, wish: st.seen.GetAnnotations()[OrphanAnnotation]}
	if c.wish != "" && c.wish != ownership.OrphanAll && c.wish != ownership.OrphanUnreachable {
		return reconciler.Permanent(fmt.Errorf("the annotation %s is %q, and must be %q or %q",
			OrphanAnnotation, c.wish, ownership.OrphanAll, ownership.OrphanUnreachable))
	}
	err := c.decide(ctx)
	if err == nil && !c.orphans {
		err = c.callHooks(ctx, owner)
	}
	if err == nil {
		err = c.everywhere(ctx)
	}
	if Classify(err).Failed() && !isType[*exposedError](err) {
		return fmt.Errorf("deletion waits for the children: %w; to leave behind what cannot be deleted: kubectl annotate --overwrite %s %s=%s",
			err, st.owner.ID().Kubectl(), OrphanAnnotation, ownership.OrphanUnreachable)
	}
	return err
}

// orphaning reports whether the owner is terminating and leaves its children behind. If the deletion itself went unseen,
// the inventory's record tells of the garbage collector's work, or else a child that has lost its ownerReference does.
func (st *state) orphaning(ctx context.Context) (bool, error) {
	if !st.owner.Terminating {
		return false, nil
	}
	orphans, observed := st.group.owners.collectorOrphans(st.seen)
	if orphans || st.seen.GetAnnotations()[OrphanAnnotation] == ownership.OrphanAll {
		return true, nil
	}
	if !observed {
		return false, kube.ErrStale
	}
	if orphans, known, err := st.group.inventories.Orphaned(ctx, &st.owner); known || err != nil {
		return orphans, err
	}
	sessions, err := st.sessions(ctx)
	if err != nil {
		return false, err
	}
	for _, s := range sessions[""] {
		own, err := s.liveListAll(ctx)
		for _, child := range own {
			referenced := st.owner.Reaches(child.Namespace) && !child.IsContainer() && !ownership.Retained(child.ID, child.Object)
			if referenced && !st.owner.Collects(child.Object) &&
				child.Object.GetCreationTimestamp().Compare(st.seen.GetDeletionTimestamp().Time) <= 0 {
				reconciler.Warningf(ctx, "ChildrenLeft", "Leaving every child behind: %s has no ownerReference, as after --cascade=orphan", child.ID)
				return true, nil
			}
		}
		if mayPass(err) {
			return false, err
		}
	}
	return false, nil
}

// mayPass reports whether another attempt is likely to get past an error.
func mayPass(err error) bool { return client.Unanswered(err) || client.Transient(err) }

// sessions returns one for each set that may have children, by cluster.
func (st *state) sessions(ctx context.Context) (map[string][]*session, error) {
	entries, err := st.entries(ctx)
	if err != nil {
		return nil, err
	}
	entries = slices.Clone(entries)
	for _, def := range st.group.sets {
		if !slices.ContainsFunc(entries, func(e inventory.Entry) bool { return e.Is(def.name, "") }) {
			entries = append(entries, inventory.Entry{Set: def.name})
		}
	}
	byCluster := map[string][]*session{}
	for _, e := range entries {
		s, err := st.newSession(ctx, st.group.setOrFormer(e.Set), e.Cluster)
		if err != nil {
			return nil, err
		}
		byCluster[e.Cluster] = append(byCluster[e.Cluster], s)
	}
	return byCluster, nil
}

// decide settles whether the children are left behind, and stores a yes where a later process will find it.
func (c *cleanup) decide(ctx context.Context) (err error) {
	c.orphans, err = c.orphaning(ctx)
	// With an inventory that cannot be read, every child is unreachable.
	if c.orphans = c.orphans || c.wish != "" && Classify(err) == Permanent; !c.orphans {
		return err
	}
	return c.run.Subject.PatchStored(ctx, func(obj metav1.Object) {
		annotations := map[string]string{}
		maps.Copy(annotations, obj.GetAnnotations())
		annotations[OrphanAnnotation] = ownership.OrphanAll
		obj.SetAnnotations(annotations)
	})
}

func (c *cleanup) callHooks(ctx context.Context, owner kube.Object) error {
	var errs []error
	for _, def := range c.group.sets {
		if def.beforeCleanup != nil {
			errs = appendError(errs, def.beforeCleanup(ctx, owner))
		}
	}
	err := c.Finish(errors.Join(errs...))
	if c.wish != "" && Classify(err).Failed() && c.hopeless(ctx, err) {
		reconciler.Warningf(ctx, "ChildrenLeft", "Going on with the deletion: %v", err)
		return nil
	}
	return err
}

// hopeless reports whether a failure is one to give up on, for an owner that allows that.
func (c *cleanup) hopeless(ctx context.Context, err error) bool {
	return Classify(err).Failed() && ctx.Err() == nil && (!client.Transient(err) || overdue(c.seen.GetDeletionTimestamp().Time))
}

// everywhere cleans up each cluster, starting with the process's own.
func (c *cleanup) everywhere(ctx context.Context) error {
	sessions, err := c.sessions(ctx)
	if Classify(err) == Permanent && c.wish != "" {
		reconciler.Warningf(ctx, "ChildrenLeft", "Leaving every child behind: %v", err)
		return c.orphanByCollector(ctx, err)
	}
	if err != nil {
		return err
	}
	var errs []error
	var exposed error
	for _, cluster := range slices.Sorted(maps.Keys(sessions)) {
		report, err := c.in(ctx, sessions[cluster])
		exposed = errors.Join(exposed, report.Exposed)
		if (c.orphans || c.wish != "") && c.hopeless(ctx, err) && (cluster != "" || !client.Unanswered(err)) {
			// A child that could not be listed may be one that must stay, and have an ownerReference.
			if cluster == "" && report.Blind && (c.orphans || client.Transient(err)) && slices.ContainsFunc(sessions[cluster], (*session).hasReferences) {
				exposed = errors.Join(exposed, err)
			}
			reconciler.Warningf(ctx, "ChildrenLeft", "Leaving children behind: %v", sessions[cluster][0].explain(err))
			err = nil
			// A cluster that hangs is then waited for once, and not in every later attempt.
			for _, s := range sessions[cluster] {
				if cluster != "" && len(sessions) > 2 {
					err = errors.Join(err, s.abandon(ctx))
				}
			}
		}
		errs = appendError(errs, sessions[cluster][0].explain(err))
	}
	switch {
	case len(errs) > 0 || exposed != nil && (!c.orphans && c.wish == "" || client.Unanswered(exposed) || client.Transient(exposed) && !c.hopeless(ctx, exposed)):
		return errors.Join(appendError(errs, exposed)...)
	case exposed != nil:
		return c.orphanByCollector(ctx, exposed)
	}
	return c.deleteRecord(ctx)
}

// hasReferences reports whether the set has a place that an ownerReference reaches.
func (s *session) hasReferences() bool {
	return slices.ContainsFunc(slices.Collect(s.places), func(p inventory.Place) bool { return s.Owner.Reaches(p.Namespace) })
}

// in cleans up one cluster.
func (c *cleanup) in(ctx context.Context, sessions []*session) (prune.Report, error) {
	kept, err := sessions[0].ownerRef(ctx)
	if err != nil {
		return prune.Report{Blind: true}, err
	}
	groups := make([]*prune.Group, len(sessions))
	for i, s := range sessions {
		own, err := s.liveListAll(ctx)
		groups[i] = &prune.Group{Pruner: s.pruner(), Children: own, Err: err}
	}
	report := prune.CleanUp(ctx, groups, kept, c.orphans)
	var retained events
	for _, id := range report.Retained {
		retained.add(reasonRetained, sessions[0].describeID(id)+", which an owner of the same name takes back")
	}
	retained.send(ctx)
	if report.Failed != nil || len(report.Remaining) == 0 {
		return report, report.Failed
	}
	for _, s := range sessions {
		// Reading the caches has the owner reconciled again as its children go.
		s.listUnnamed(ctx)
	}
	for _, child := range report.Remaining {
		if ownership.Terminating(child.Object) && overdue(child.Object.GetDeletionTimestamp().Time) {
			return report, fmt.Errorf("%s is still terminating, with the finalizers %v", child.ID, child.Object.GetFinalizers())
		}
	}
	return report, fmt.Errorf("waiting for %s to go: %w", report.Remaining[0].ID, kube.ErrStale)
}

// deleteRecord removes the inventory's record where the garbage collector will not.
func (c *cleanup) deleteRecord(ctx context.Context) error {
	if !c.orphans {
		return nil
	}
	if err := c.group.inventories.Delete(ctx, &c.owner); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// exposedError says that the owner's going would cost a child that must stay.
type exposedError struct {
	owner ownership.ID
	cause error
}

func (e *exposedError) Error() string {
	return fmt.Sprintf("deletion waits, since children that must stay would go with their owner: %v; to finish it and leave them: "+
		"kubectl delete %s --cascade=orphan", e.cause, e.owner.Kubectl())
}

// orphanByCollector has the garbage collector remove the ownerReferences that the controller may not, by turning the
// deletion into one that orphans.
func (c *cleanup) orphanByCollector(ctx context.Context, cause error) error {
	stored := c.run.Subject.Stored()
	if orphaned, _ := c.group.owners.collectorOrphans(stored); !orphaned {
		resource, err := c.home().Resource(ctx, c.owner.Kind)
		if err == nil {
			owner := ownership.Child{Ref: ownership.Ref{ID: c.owner.ID(), Resource: resource}, Object: stored}
			_, err = c.home().Delete(kube.Optional(ctx), owner, metav1.DeletePropagationOrphan)
		}
		switch {
		case apierrors.IsForbidden(err):
			return &exposedError{c.owner.ID(), cause}
		case apierrors.IsConflict(err):
			return kube.ErrStale
		case err != nil:
			return err
		}
		reconciler.Warningf(ctx, "ChildrenLeft", "Leaving the remaining children behind: %v", cause)
	}
	c.orphans = true
	return c.deleteRecord(ctx)
}
