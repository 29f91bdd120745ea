package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Sync makes objs the owner's children in this set: it applies those that differ, prunes those that are no longer
// listed, and has the owner reconciled again when any of them changes. owner is the object being reconciled. A reconcile
// may sync a set once in each cluster, and a set that it does not sync stays as it is.
//
// An object with no namespace goes into the owner's, and nil entries are skipped. Namespaces and
// CustomResourceDefinitions are applied first, and the rest in order. Where more than eight need a write, eight are
// written at once: built-in kinds after the configuration and permissions that they may need, and any other kind beside
// only its own. One child's failure does not stop the others, but then nothing is pruned; the result has each child's
// outcome, even beside an error.
//
// If the controller has another set that has yet to be synced, pruning waits until Reconcile returns, so that a child
// that moves between sets is kept.
func (s *Set) Sync(ctx context.Context, owner reconciler.Object, objs ...reconciler.Object) (Live, error) {
	opened, err := s.open(ctx, owner, true)
	if err != nil {
		return nil, err
	}
	l := opened.takePlanned(objs)
	if l == nil {
		l, err = opened.list(ctx, objs)
	}
	if err == nil {
		err = opened.state.publish(l)
	}
	if err != nil {
		return nil, opened.explain(err)
	}
	live, err := (&syncer{listing: l}).sync(ctx)
	return live, opened.explain(err)
}

// syncer makes the writes that a listing calls for.
type syncer struct {
	*listing
	events events
}

func (s *syncer) sync(ctx context.Context) (Live, error) {
	defer s.events.send(ctx)
	pending := s.unsettled(ctx)
	var err error
	if len(pending) > 0 {
		err = s.verifyAbsent(ctx)
	}
	if err == nil {
		err = s.record(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.protect(ctx))
	}
	s.applyAll(ctx, pending)
	s.forgetUnlisted()

	errs := appendError(appendError(s.itemErrors(), s.recordJobs(ctx)), s.protect(ctx))
	leftovers := s.leftovers()
	switch {
	case len(errs) > 0 || slices.ContainsFunc(s.items, (*item).recreating):
		// What is listed may be replacing what is not, so it must exist first.
	case !slices.ContainsFunc(leftovers, (*leftover).actionable) || s.state.complete(s.Cluster):
		errs = appendError(errs, s.prune(ctx, leftovers))
	default:
		s.state.mu.Lock()
		s.state.deferred = append(s.state.deferred, s)
		s.state.mu.Unlock()
	}
	live, err := s.result(leftovers)
	for i, it := range s.items {
		live[i].Settled = it.err == nil && !it.held && !it.recreating()
	}
	return live, errors.Join(appendError(errs, err)...)
}

// recreating reports whether a child waits for its own deletion.
func (it *item) recreating() bool {
	return (it.outcome == Waiting || it.outcome == Replaced) && it.live != nil && ownership.Terminating(it.live)
}

func (l *listing) itemErrors() (errs []error) {
	for _, it := range l.items {
		if it.err != nil && it.outcome != Contested {
			errs = append(errs, fmt.Errorf("%s: %w", it.ID, it.err))
		}
	}
	return errs
}

// work is an item that may need a write.
type work struct {
	*item
	fingerprint apply.Fingerprint
	known       apply.Known
	result      apply.Result
}

// unsettled gives the items that are known to need no write their outcome, and returns the others.
func (s *syncer) unsettled(ctx context.Context) (pending []*work) {
	for _, it := range s.items {
		if it.outcome == Unchanged && it.Kind == ownership.Job {
			s.checkRemovedJob(ctx, it)
		}
		if it.scan == nil && !it.held && slices.ContainsFunc(s.items, func(crd *item) bool { return crd.defines(it) }) {
			it.fail(fmt.Errorf("waiting for its CustomResourceDefinition to be served: %w", kube.ErrStale))
		}
		if it.outcome != "" {
			continue
		}
		m, fingerprint := s.recall(it.ID), apply.FingerprintOf(&s.Scope, &it.Desired, it.live)
		switch {
		case !m.contested && s.settled(it, fingerprint):
			it.outcome = Unchanged
		case it.live == nil && m.conflict != nil && s.state.group.views.follow(ctx, s.client.Cluster, &it.Desired) == m.conflictAt:
			it.fail(m.conflict)
		default:
			known := apply.Known{Live: it.live, History: m.repairs, AssumedAbsent: it.live == nil && s.state.assumesAbsent(s.Cluster, it.ID)}
			pending = append(pending, &work{item: it, fingerprint: fingerprint, known: known})
		}
	}
	return pending
}

// settled reports whether a live child is known to be as desired.
func (l *listing) settled(it *item, fingerprint apply.Fingerprint) bool {
	if it.live == nil || ownership.Terminating(it.live) {
		return false
	}
	it.note = it.scan.view.note(it.ID)
	return it.note.settled.Holds(&l.Scope, &it.Desired, fingerprint, it.live)
}

func (l *listing) prove(it *item, fingerprint apply.Fingerprint) {
	proof := apply.NewProof(&l.Scope, fingerprint, it.live)
	it.scan.view.amend(it.ID, func(n *note) { n.settled = proof })
}

// defines reports whether the item is the CustomResourceDefinition of another's kind, and may be about to serve it. One
// that has been there for long and still does not serve the kind lacks that version, or was refused.
func (it *item) defines(other *item) bool {
	if it.Kind != ownership.CRD || it.held || it.live != nil && overdue(it.live.GetCreationTimestamp().Time) {
		return false
	}
	// One that cannot be converted is reported when it is applied.
	content, _ := apply.Content(it.Object)
	spec := fields.Child(content, "spec")
	return spec["group"] == other.Kind.Group && fields.Child(spec, "names")["kind"] == other.Kind.Kind
}

// record stores the places that are about to be written, before anything is created in them, and the Jobs that have finished.
func (s *syncer) record(ctx context.Context) error {
	var places []inventory.Place
	for _, sc := range s.scans {
		// A cache that is still filling will soon be written through, and one write is cheaper than several.
		needed := sc.written && (sc.err == nil || errors.Is(sc.err, kube.ErrStale)) && (!s.implied(sc.Place) || sc.OfContainers())
		if (needed || s.entry.Has(sc.Place)) && !slices.ContainsFunc(places, sc.Same) {
			places = append(places, sc.Place)
		}
	}
	return s.store(ctx, places, s.jobRecords())
}

func (s *syncer) applyAll(ctx context.Context, pending []*work) {
	if len(pending) == 0 {
		return
	}
	applier := s.applier()
	// down is the first request that got no answer. Each further one would wait out its own timeout.
	var down atomic.Pointer[error]
	write := func(w *work) {
		if err := down.Load(); err != nil {
			w.result = apply.Result{Live: w.live, History: w.known.History, Err: *err}
		} else if w.result = applier.Apply(ctx, &w.Desired, w.known); client.Unanswered(w.result.Err) {
			down.CompareAndSwap(nil, &w.result.Err)
		}
	}
	for _, containers := range []bool{true, false} {
		batch := slices.DeleteFunc(slices.Clone(pending), func(w *work) bool { return w.IsContainer() != containers })
		if !containers {
			batch = s.withContainers(batch)
		}
		// A table test needs the same order every time.
		if len(batch) <= concurrency || s.state.run.Strict() {
			each(batch, 1, write)
		} else {
			for _, wave := range waves(batch, func(w *work) schema.GroupKind { return w.Kind }) {
				each(wave, concurrency, write)
			}
		}
		for _, w := range batch {
			s.conclude(ctx, w)
		}
	}
}

// withContainers drops the new children whose listed Namespace or CRD could not be created.
func (s *syncer) withContainers(batch []*work) []*work {
	for _, it := range s.items {
		if !it.IsContainer() || it.held || it.live != nil || it.outcome == Conflict {
			continue
		}
		batch = slices.DeleteFunc(batch, func(w *work) bool {
			waits := w.live == nil && it.Contains(w.Ref)
			if waits {
				w.fail(fmt.Errorf("waiting for its Namespace or CustomResourceDefinition: %w", kube.ErrStale))
			}
			return waits
		})
	}
	return batch
}

var outcomes = map[apply.Action]Outcome{apply.None: Unchanged, apply.Create: Created, apply.Update: Updated, apply.Replace: Replaced, apply.Wait: Waiting}

// take gives an item the result of its apply.
func (l *listing) take(it *item, r *apply.Result) {
	switch it.live, it.outcome = r.Live, outcomes[r.Action]; {
	case r.Err != nil:
		it.fail(r.Err)
	case r.Action == apply.Conflict:
		it.fail(l.conflict(it, r.Foreign, r.Holder))
	case r.Contested > 0:
		it.outcome, it.err = Contested, &ContestedError{Field: r.History.Field, Manager: r.History.Manager}
	}
}

func (l *listing) conflict(it *item, obj kube.Object, holder string) *ConflictError {
	e := &ConflictError{
		Owner:   holder,
		Command: fmt.Sprintf("kubectl annotate --overwrite %s %s=%s", it.Kubectl(), AdoptAnnotation, shellescape.Quote(l.Owner.NameFrom(it.Namespace))),
	}
	if annotations := obj.GetAnnotations(); annotations["meta.helm.sh/release-name"] != "" {
		e.HelmRelease = annotations["meta.helm.sh/release-namespace"] + "/" + annotations["meta.helm.sh/release-name"]
	}
	return e
}

// conclude notes and reports the result of one apply.
func (s *syncer) conclude(ctx context.Context, w *work) {
	r, g := &w.result, s.state.group
	s.take(w.item, r)
	conflict, _ := errors.AsType[*ConflictError](w.err)
	wasContested := false
	s.remember(w.ID, func(m *memory) {
		wasContested, m.repairs, m.absent, m.conflict = m.contested, r.History, false, nil
		m.contested = w.outcome == Contested || m.contested && r.Err != nil
		if conflict != nil && conflict.Owner == "" {
			m.conflict, m.conflictAt = conflict, r.Foreign.GetResourceVersion()
		}
	})
	switch {
	case w.outcome == Contested:
		s.state.requeueAfter(r.Contested)
		if !wasContested {
			reconciler.Warningf(ctx, "Contested", "%v", s.explain(fmt.Errorf("%s: %w", w.ID, w.err)))
			g.contested.Add(ctx, 1, metric.WithAttributes(attribute.String("controller", s.Controller), attribute.String("kind", w.Kind.String())))
		}
	case conflict != nil, w.recreating() && w.scan.lookup(w.ID) == nil:
		// The children's cache will not show the change that ends this.
		g.views.follow(ctx, s.client.Cluster, &w.Desired)
	case w.err == nil && !w.recreating():
		s.prove(w.item, w.fingerprint)
	}
	s.events.applied(func() string { return s.describeID(w.ID) }, r)
}

func (s *session) describeID(id ownership.ID) string {
	if s.Cluster == "" {
		return id.String()
	}
	return id.String() + " in cluster " + s.Cluster
}

// forgetUnlisted drops the memory of the set's children that are no longer listed or peeked at.
func (s *syncer) forgetUnlisted() {
	if len(s.holds) == 0 {
		s.state.mu.Lock()
		absent := s.state.absent
		s.state.mu.Unlock()
		s.state.group.owners.forget(s.Owner.UID, func(key childKey) bool {
			return key == s.key(key.ID) && s.byID[key.ID] == nil && !slices.ContainsFunc(absent, func(a *absence) bool { return a.ID == key.ID })
		})
	}
}

// protect takes the set's retained children out of the garbage collector's reach.
func (l *listing) protect(ctx context.Context) error {
	var errs []error
	for _, s := range l.scans {
		for _, child := range s.found {
			if it := l.byID[child.ID]; it != nil && it.scan != nil {
				child.Object = it.live
			}
			if child.Object != nil && ownership.Retained(child.ID, child.Object) && l.inSet(child) {
				errs = appendError(errs, describe(l.pruner().Protect(ctx, child)))
			}
		}
	}
	return errors.Join(errs...)
}
