package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// wanted is a listed child, and what came of it.
type wanted struct {
	ref
	desired           kube.Object
	held, replaceable bool
	version           schema.GroupVersionKind
	// scan is nil if the cluster does not serve the kind.
	scan *scan

	live kube.Object
	err  error
}

// scan is what a place holds of the owner's, in any set.
type scan struct {
	place
	resource kube.Resource
	view     *view
	found    []found
	err      error
	// listed is whether an entry names the place, and written whether one that is not held does.
	listed, written bool
}

// plan identifies each entry. If it fails, nothing has been written.
func (j *job) plan(ctx context.Context, objs []reconciler.Object) ([]*wanted, error) {
	list, all := make([]*wanted, 0, len(objs)), make([]wanted, len(objs))
	j.listed = make(map[id]*wanted, len(objs))
	for i, obj := range objs {
		e := entryOf(obj)
		if e.selector != nil {
			j.holds = append(j.holds, e.selector)
			continue
		}
		if isNil(e.Object) {
			continue
		}
		w := &all[i]
		w.desired, w.held, w.replaceable = e.Object, e.held, e.replaceable
		if err := j.identify(ctx, w); err != nil {
			return nil, fmt.Errorf("entry %d of the set %q: %w", i+1, j.def.name, err)
		}
		if j.listed[w.id] != nil {
			return nil, reconciler.Permanent(fmt.Errorf("%s is listed twice in the set %q", w.id, j.def.name))
		}
		j.listed[w.id], list = w, append(list, w)
		if w.err != nil {
			// Its scope is unknown, and it may exist in another version.
			j.listed[id{w.kind, "", w.name}] = w
		}
	}
	return list, nil
}

func (j *job) identify(ctx context.Context, w *wanted) (err error) {
	if w.version, err = kube.KindOf(w.desired); err != nil {
		return reconciler.Permanent(err)
	}
	w.id = id{w.version.GroupKind(), cmp.Or(w.desired.GetNamespace(), j.owner.namespace), w.desired.GetName()}
	if w.name == "" {
		return reconciler.Permanent(fmt.Errorf("a %s has no name, and generateName could not find it again", w.kind.Kind))
	}
	if problems := rest.IsValidPathSegmentName(w.name); len(problems) > 0 {
		return reconciler.Permanent(fmt.Errorf("%q cannot name a %s: it %s", w.name, w.kind.Kind, problems[0]))
	}
	if w.namespace != j.owner.namespace || !slices.Contains(j.def.kinds, w.version) {
		if err := (place{w.version, w.namespace}).check(); err != nil {
			return reconciler.Permanent(err)
		}
	}
	switch w.resource, err = j.resource(ctx, w.version); {
	case meta.IsNoMatchError(err):
		w.err = err
	case err != nil:
		return err
	case !w.resource.Namespaced:
		w.namespace = ""
	case w.namespace == "":
		return reconciler.Permanent(fmt.Errorf("%s needs a namespace, since its owner has none", w.id))
	}
	return nil
}

// scanFor returns the scan that shows a listed child.
func (j *job) scanFor(ctx context.Context, w *wanted) *scan {
	p := place{w.version, w.namespace}
	if j.cluster == "" && j.owner.namespace == "" && !j.narrow {
		p.namespace = ""
	}
	i := slices.IndexFunc(j.scans, func(s *scan) bool { return s.place == p })
	if i < 0 {
		i = len(j.scans)
		j.scans = append(j.scans, &scan{place: p, resource: w.resource, listed: true})
		j.fill(ctx, j.scans[i])
	}
	j.scans[i].written = j.scans[i].written || !w.held
	return j.scans[i]
}

// survey scans the recorded and the declared places that no entry names.
func (j *job) survey(ctx context.Context) {
	for _, p := range j.recorded.Places {
		j.visit(ctx, p, false)
	}
	for _, kind := range j.def.kinds {
		if p := (place{kind, j.owner.namespace}); j.implied(p) {
			j.visit(ctx, p, true)
		}
	}
}

func (j *job) visit(ctx context.Context, p place, implied bool) {
	if slices.ContainsFunc(j.scans, func(s *scan) bool { return s.same(p) }) {
		return
	}
	s := &scan{place: p}
	var served bool
	if s.resource, served, s.err = j.locate(ctx, p); served {
		s.kind.Version = s.resource.Version
		j.fill(ctx, s)
	}
	if served || !implied || s.err != nil {
		j.scans = append(j.scans, s)
	}
}

func (j *job) fill(ctx context.Context, s *scan) {
	var objs []kube.Object
	s.view, objs, s.err = j.cached(ctx, s.place)
	s.found = j.sift(s, objs)
}

// sift drops the objects that only have the owner's label.
func (j *job) sift(s *scan, objs []kube.Object) []found {
	var own []found
	for _, obj := range objs {
		if i := (id{s.kind.GroupKind(), obj.GetNamespace(), obj.GetName()}); j.setOf(i, obj) != "" {
			own = append(own, found{ref{i, s.resource}, obj})
		}
	}
	return own
}

// implied reports whether a later process would look in a place without a record of it.
func (j *job) implied(p place) bool {
	return j.cluster == "" && p.namespace == j.owner.namespace && (p.namespace != "" || !j.narrow) &&
		slices.ContainsFunc(j.def.kinds, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == p.kind.GroupKind() })
}

// record stores the places that are about to be written, before anything is created in them.
func (j *job) record(ctx context.Context) error {
	var places []place
	for _, s := range j.scans {
		// A cache that is still filling will soon be written through, and one record is cheaper than several.
		needed := s.written && (s.err == nil || errors.Is(s.err, kube.ErrStale)) && !j.implied(s.place)
		if (needed || slices.ContainsFunc(j.recorded.Places, s.same)) && !slices.ContainsFunc(places, s.same) {
			places = append(places, s.place)
		}
	}
	if j.upToDate(places) {
		return nil
	}
	return j.store(ctx, places, j.guarded())
}

func (j *job) guarded() bool { return j.def.finalize && j.cluster == "" && !j.owner.terminating }

// upToDate spares a settled owner the encoding of its inventory.
func (j *job) upToDate(places []place) bool {
	r := j.recorded
	return r.Set != "" && r.Account == j.account && len(r.Places) == len(places) &&
		j.finalizer == (j.orphans || j.needsFinalizer(r)) &&
		!slices.ContainsFunc(places, func(p place) bool { return !slices.Contains(r.Places, p) })
}

// unserved explains an entry whose kind the cluster lacks, and has the owner run again when that changes.
func (j *job) unserved(ctx context.Context, w *wanted, list []*wanted) error {
	if w.held {
		return nil
	}
	if slices.ContainsFunc(list, func(crd *wanted) bool { return crd.defines(w.kind) }) {
		return fmt.Errorf("waiting for its CustomResourceDefinition to be served: %w", kube.ErrStale)
	}
	if _, _, err := j.cached(ctx, place{kind: w.version}); err == nil || errors.Is(err, kube.ErrStale) && j.serves(ctx, w.version) {
		return kube.ErrStale
	}
	return w.err
}

func (j *job) serves(ctx context.Context, kind schema.GroupVersionKind) bool {
	_, err := j.resource(ctx, kind)
	return err == nil
}
