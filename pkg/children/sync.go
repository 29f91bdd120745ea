package children

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Sync makes objs the owner's children in this set: it applies those that differ, prunes those that are no longer
// listed, and runs the owner again when any of them changes. owner is the object being reconciled. A run may sync a set
// once in each cluster, and a set that it does not sync stays as it is.
//
// An object with no namespace goes into the owner's, and nil entries are skipped. objs are not changed. Namespaces and
// CustomResourceDefinitions are applied first, and the rest in order. One child's failure does not stop the others, but
// then nothing is pruned; the result says what is known of each, even beside an error.
//
// If the controller has another set that the run has yet to sync, pruning waits until Reconcile returns, so that a
// child that moves between sets is kept.
func (s *Set) Sync(ctx context.Context, owner reconciler.Object, objs ...reconciler.Object) (Live, error) {
	j, err := s.start(ctx, owner)
	if err != nil {
		return nil, err
	}
	live, err := j.sync(ctx, objs)
	return live, j.explain(err)
}

func (j *job) sync(ctx context.Context, objs []reconciler.Object) (Live, error) {
	if err := j.connect(ctx); err != nil {
		return nil, err
	}
	list, err := j.plan(ctx, objs)
	if err == nil {
		err = j.enlist(list)
	}
	if err != nil {
		return nil, err
	}
	j.find(ctx, list)
	if err := j.record(ctx); err != nil {
		return nil, errors.Join(err, j.protect(ctx))
	}

	err = errors.Join(j.applyAll(ctx, list), j.protect(ctx))
	live, failed := j.result(list)
	// What is listed may be replacing what is not, so it must exist first.
	if err = errors.Join(err, failed); err != nil || slices.ContainsFunc(list, (*wanted).leaving) {
		return live, err
	}
	if j.complete() || len(j.leftovers()) == 0 {
		return live, j.prune(ctx)
	}
	j.state.mu.Lock()
	defer j.state.mu.Unlock()
	j.state.deferred = append(j.state.deferred, j)
	return live, nil
}

// find reads the caches for the listed children, and for any others.
func (j *job) find(ctx context.Context, list []*wanted) {
	for _, w := range list {
		if w.err == nil {
			w.scan = j.scanFor(ctx, w)
			w.look(j)
		}
	}
	j.survey(ctx)
}

// look finds the child in its scan, which is sorted.
func (w *wanted) look(j *job) {
	if w.err = w.scan.err; w.err != nil {
		return
	}
	if i, ok := w.scan.index(w.id); ok {
		w.live = w.scan.found[i].obj
	} else if obj, ok := w.scan.view.cache.Lookup(w.namespace, w.name); ok && obj.GetLabels()[j.label] == string(j.owner.uid) && j.owns(w.id, obj) {
		w.live = obj
	}
}

func (s *scan) index(target id) (int, bool) {
	return slices.BinarySearchFunc(s.found, target, func(f found, target id) int { return f.compare(target) })
}

func (w *wanted) leaving() bool { return !w.held && w.live != nil && terminating(w.live) }

// defines reports whether the entry is a CustomResourceDefinition of a kind, and may be about to serve it.
func (w *wanted) defines(kind schema.GroupKind) bool {
	if w.kind != crdKind || w.held {
		return false
	}
	var content object
	text, err := appendSetFields(nil, w.desired, w.version)
	if err == nil {
		err = json.Unmarshal(text, &content)
	}
	group, _, _ := unstructured.NestedString(content, "spec", "group")
	name, _, _ := unstructured.NestedString(content, "spec", "names", "kind")
	// A CRD that has been there for long and still does not serve the kind lacks that version, or was refused.
	return err == nil && kind == schema.GroupKind{Group: group, Kind: name} && (w.live == nil || !overdue(w.live.GetCreationTimestamp().Time))
}

func (j *job) applyAll(ctx context.Context, list []*wanted) error {
	var errs []error
	var down error
	// missing has the Namespaces and CRDs that could not be made.
	var missing []ref
	for _, containers := range []bool{true, false} {
		for _, w := range list {
			switch {
			case w.container() != containers:
				continue
			case down != nil:
				w.err = down
				continue
			case w.scan == nil:
				w.err = j.unserved(ctx, w, list)
			case w.err != nil || w.held:
			case w.live == nil && slices.ContainsFunc(missing, func(c ref) bool { return c.contains(w.ref) }):
				w.err = fmt.Errorf("waiting for its Namespace or CustomResourceDefinition: %w", kube.ErrStale)
			default:
				w.err = j.apply(ctx, w)
			}
			if containers && !w.held && w.live == nil {
				missing = append(missing, w.ref)
			}
			if w.err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", w.id, w.err))
			}
			// Each further request would wait out its own timeout.
			if unanswered(w.err) {
				down = w.err
			}
		}
	}
	return errors.Join(errs...)
}

// result lists the entries, and after them what a selector holds.
func (j *job) result(list []*wanted) (Live, error) {
	live := make(Live, len(list))
	var errs []error
	for i, w := range list {
		live[i] = Child{Kind: w.version, Namespace: w.namespace, Name: w.name, Held: w.held, Err: w.err}
		live[i].Settled = w.err == nil && w.live != nil && !w.held && !w.leaving()
		if w.live != nil {
			obj, err := convert(w.live, w.desired, w.version)
			live[i].Object, live[i].view, errs = obj, w.scan.view, appendError(errs, err)
		}
	}
	for _, s := range j.scans {
		for _, f := range s.found {
			if j.listed[f.id] == nil && j.held(f.obj) && markOf(f.obj).set == j.def.name {
				live = append(live, Child{Kind: s.kind, Namespace: f.namespace, Name: f.name, Held: true, Object: f.obj, view: s.view})
			}
		}
	}
	return live, errors.Join(errs...)
}

func (j *job) held(obj kube.Object) bool {
	return slices.ContainsFunc(j.holds, func(s labels.Selector) bool { return s.Matches(labels.Set(obj.GetLabels())) })
}

func appendError(errs []error, err error) []error {
	if err == nil {
		return errs
	}
	return append(errs, err)
}
