package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// patience is how long a wait is taken to be routine. After that it is reported.
const patience = 30 * time.Second

func overdue(since time.Time) bool { return time.Since(since) > patience }

// observe notes a deletion with orphan propagation, whose finalizer may be gone again before the owner runs.
func (f *family) observe(e caches.Event) {
	if e.Old != nil && (e.New == nil || e.New.GetUID() != e.Old.GetUID()) {
		f.departing.Delete(e.Old.GetUID())
	}
	switch {
	case e.New == nil || !terminating(e.New):
	case slices.Contains(e.New.GetFinalizers(), metav1.FinalizerOrphanDependents):
		f.departing.Store(e.New.GetUID(), true)
	default:
		f.departing.LoadOrStore(e.New.GetUID(), false)
	}
}

// orphaning reports whether a terminating owner leaves its children behind. known is false while the cache has shown the
// run a deletion that it has yet to show observe.
func (f *family) orphaning(owner kube.Object) (orphans, known bool) {
	seen, known := f.departing.Load(owner.GetUID())
	orphans, _ = seen.(bool)
	orphans = orphans || owner.GetAnnotations()[OrphanAnnotation] == orphanAll ||
		slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
	return orphans, known || orphans
}

// abandoning reports whether the owner is terminating and may want its children left.
func (j *job) abandoning() bool {
	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	orphans, known := j.orphaning(j.state.run.Subject.Object())
	return j.owner.terminating && (orphans || !known)
}

// estate is what one set of a terminating owner has in one cluster.
type estate struct {
	*job
	found []found
	// err is why not all of it could be found.
	err error
}

// unknown reports whether children with an ownerReference may have been missed that another attempt would find.
func (e *estate) unknown() bool { return e.cluster == "" && (unanswered(e.err) || passing(e.err)) }

// cleanUp removes the children that the garbage collector cannot, and saves from it those that are protected.
func (f *family) cleanUp(ctx context.Context, owner kube.Object) error {
	orphans, known := f.orphaning(owner)
	if !known {
		return kube.ErrStale
	}
	wish := owner.GetAnnotations()[OrphanAnnotation]
	if wish != "" && wish != orphanAll && wish != orphanUnreachable {
		return reconciler.Permanent(fmt.Errorf("the annotation %s is %q, and must be %q or %q", OrphanAnnotation, wish, orphanAll, orphanUnreachable))
	}
	st := &state{family: f, run: loop.From(ctx)}
	clusters, err := st.estates()
	if err != nil {
		return err
	}

	var errs []error
	for i, estates := range clusters {
		for _, e := range estates {
			if e.err = e.connect(ctx); e.err == nil {
				e.found, e.err = e.everything(ctx)
			}
		}
		if i == 0 {
			if orphans, err = st.decide(ctx, estates, orphans); err != nil {
				return err
			}
		}
		must, may := settle(ctx, estates, orphans)
		hopeless := loop.Judge(may).Result.Failed() && ctx.Err() == nil && (!passing(may) || overdue(owner.GetDeletionTimestamp().Time))
		if hopeless && (orphans || wish == orphanUnreachable) {
			reconciler.Warningf(ctx, "ChildrenLeft", "Leaving children behind: %v", estates[0].explain(may))
			may = nil
			// A cluster that hangs is then waited for once, and not in every later attempt.
			for _, e := range estates {
				if e.cluster != "" && len(clusters) > 2 {
					may = errors.Join(may, e.store(ctx, nil, false))
				}
			}
		}
		errs = appendError(errs, estates[0].explain(errors.Join(must, may)))
	}
	if err = errors.Join(errs...); loop.Judge(err).Result.Failed() {
		return fmt.Errorf("deletion waits for the children: %w; to leave behind what cannot be deleted: kubectl annotate --overwrite %s %s=%s",
			err, clusters[0][0].owner.id().kubectl(), OrphanAnnotation, orphanUnreachable)
	}
	return err
}

// estates returns those of each cluster, starting with the process's own.
func (st *state) estates() ([][]*estate, error) {
	f := st.family
	records, err := f.inventoryOf(st.run.Subject.Object())
	if err != nil {
		return nil, err
	}
	for _, def := range f.sets {
		if !slices.ContainsFunc(records, func(r record) bool { return r.Set == def.name && r.Cluster == "" }) {
			records = append(records, record{Set: def.name})
		}
	}
	byCluster := map[string][]*estate{}
	for _, r := range records {
		def := f.set(r.Set)
		if def == nil {
			def = f.former(r.Set)
		}
		j, err := st.newJob(def, r.Cluster)
		if err != nil {
			return nil, err
		}
		byCluster[r.Cluster] = append(byCluster[r.Cluster], &estate{job: j})
	}
	var clusters [][]*estate
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		clusters = append(clusters, byCluster[name])
	}
	return clusters, nil
}

// decide settles whether the children are left behind, and stores a yes where a later process will find it. If the
// deletion itself went unseen, a child that has lost its ownerReference tells of the garbage collector's work.
func (st *state) decide(ctx context.Context, local []*estate, orphans bool) (bool, error) {
	for _, e := range local {
		i := slices.IndexFunc(e.found, func(f found) bool {
			return e.owner.reaches(f.namespace) && !protected(f.obj) && !e.refers(f.obj)
		})
		if !orphans && i >= 0 {
			orphans = true
			reconciler.Warningf(ctx, "ChildrenLeft", "Leaving every child behind: %s has no ownerReference, as after --cascade=orphan", e.found[i].id)
		}
		if !orphans && e.unknown() {
			return false, e.err
		}
	}
	if !orphans {
		return false, nil
	}
	return true, st.run.Subject.PatchMetadata(ctx, func(obj metav1.Object) {
		annotations := map[string]string{}
		maps.Copy(annotations, obj.GetAnnotations())
		annotations[OrphanAnnotation] = orphanAll
		obj.SetAnnotations(annotations)
	})
}

// settle deals with the children in one cluster. must is a failure after which the owner's going would cost an object,
// and may is one that would only leave some behind.
func settle(ctx context.Context, estates []*estate, orphans bool) (must, may error) {
	kept, must := estates[0].ownerRef(ctx)
	for _, e := range estates {
		if e.unknown() {
			must = errors.Join(must, e.err)
		} else {
			may = errors.Join(may, e.err)
		}
		for _, f := range e.found {
			if protected(f.obj) {
				kept = append(kept, f.ref)
			}
		}
	}
	blind := must != nil || may != nil

	// A Namespace or CRD is released before what it is kept for, which no later attempt would find.
	var waiting []found
	for _, containers := range []bool{true, false} {
		for _, e := range estates {
			for _, f := range e.found {
				if f.container() != containers || !orphans && !protected(f.obj) && !slices.ContainsFunc(kept, f.contains) {
					continue
				}
				err := e.release(ctx, f)
				if err != nil && (e.refers(f.obj) || containers && !orphans) {
					return errors.Join(must, err), may
				}
				if may = errors.Join(may, err); unanswered(err) {
					return must, may
				}
			}
		}
	}
	if orphans {
		return must, may
	}

	for _, containers := range []bool{false, true} {
		inside := slices.Clone(waiting)
		for _, e := range estates {
			var doomed []found
			for _, f := range e.found {
				switch {
				case f.container() != containers || protected(f.obj) || e.refers(f.obj) || slices.ContainsFunc(kept, f.contains):
				case containers && (blind || slices.ContainsFunc(inside, func(other found) bool { return f.contains(other.ref) })):
					waiting = append(waiting, f)
				default:
					doomed = append(doomed, f)
				}
			}
			remaining, err := e.remove(ctx, doomed)
			waiting, may = append(waiting, remaining...), errors.Join(may, err)
		}
	}
	if must != nil || may != nil || len(waiting) == 0 {
		return must, may
	}
	return nil, await(ctx, estates, waiting)
}

// await has the owner run again as its terminating children go.
func await(ctx context.Context, estates []*estate, waiting []found) error {
	for _, e := range estates {
		// One may be waiting for a child that the garbage collector would delete only after the owner, as a volume does
		// for its claim. What cannot be deleted here is still the collector's, and so is a child with a second owner.
		if slices.ContainsFunc(waiting, func(f found) bool { return terminating(f.obj) }) {
			_, _ = e.remove(ctx, slices.DeleteFunc(slices.Clone(e.found), func(f found) bool {
				return !e.refers(f.obj) || len(f.obj.GetOwnerReferences()) > 1 || f.container()
			}))
		}
		e.survey(ctx)
	}
	for _, f := range waiting {
		if terminating(f.obj) && overdue(f.obj.GetDeletionTimestamp().Time) {
			return fmt.Errorf("%s is still terminating, with the finalizers %v", f.id, f.obj.GetFinalizers())
		}
	}
	return fmt.Errorf("waiting for %s to go: %w", waiting[0].id, kube.ErrStale)
}
