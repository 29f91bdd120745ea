package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Store keeps the revisions of Applications and the snapshots of bindings.
type Store struct {
	*Reader
	bindings watch.Lister[*v1alpha1.ApplicationBinding]
}

// NewStore is for a constructor.
func NewStore(ctx context.Context) *Store {
	return &Store{NewReader(ctx), watch.For(ctx, bindinginformer.Get(ctx))}
}

// Record returns the revision that holds app's spec and its definitions, which it stores unless the newest one does.
// The caller keeps its name in status.latestRevision, so that the number is not used again if the revision is deleted.
func (s *Store) Record(ctx context.Context, app *v1alpha1.Application, lookup Lookup) (v1alpha1.Snapshot, Content, error) {
	d := draft[Content]{series: series{applicationKind, app}, owned: true}
	live := func() (metav1.Object, error) {
		return s.client.Trimtab.Applications(app.Namespace).Get(ctx, app.Name, metav1.GetOptions{})
	}
	all, err := s.claim(ctx, d.series, live)
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	d.last = max(d.number(app.Status.LatestRevision), d.number(app.Status.Desired.Name))
	if e, known := s.unchanged(d, all, app, lookup); known != nil {
		return v1alpha1.Snapshot{Name: e.Name, Revision: e.Name}, described(known.value.(Content), e), d.setLatest(ctx, s.Reader, e, known.recorded.annotations)
	}
	frozen, err := Freeze(app, lookup)
	if err == nil {
		err = s.keepNames(ctx, d.series, all, &app.Status.Delivery, &frozen, nil)
	}
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	d.annotations = map[string]string{annotationPositions: frozen.positionsAnnotation()}
	d.as = func(number int64) Content {
		c := frozen
		c.Revision, c.Number = d.name(number), number
		return c
	}
	// A binding outlives its Application. What it ran under a name must not come back as something else.
	d.floor = func() (floor int64, err error) {
		bindings, err := s.bindings.List(ctx, app.Namespace, nil)
		for _, b := range bindings {
			if b.Spec.Application == app.Name && b.Spec.Revision != "" {
				floor = max(floor, d.number(b.Status.Desired.Revision))
			}
		}
		return floor, err
	}
	d.origin = func() (Origin, error) {
		if slices.ContainsFunc(all, func(e entry) bool { return e.Labels[labelSource] == sourceOf(app) }) {
			return Origin{}, nil // The spec is that of an earlier revision: a definition has changed.
		}
		now, err := live()
		if err != nil {
			return Origin{}, fmt.Errorf("reading who changed the spec: %w", err)
		}
		return originOfSpec(app, now), nil
	}
	content, number, err := d.record(ctx, s.Reader, all)
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	if known := s.recent.get(app.Namespace, d.name(number)); known != nil {
		noted := *known
		noted.recorded = &recorded{sourceOf(app), d.annotations, Content{Definitions: frozen.Definitions, Labels: frozen.Labels, Annotations: frozen.Annotations}}
		s.recent.put(&noted)
	}
	return v1alpha1.Snapshot{Name: d.name(number), Revision: d.name(number)}, content, nil
}

// recorded is what [Store.Record] last found a revision to stand for. inputs has all that was frozen besides the spec.
type recorded struct {
	source      string
	annotations map[string]string
	inputs      Content
}

// unchanged returns the newest revision if it was recorded for this very spec, definitions and metadata. That spares
// most reconciles the encoding of the spec.
func (s *Store) unchanged(d draft[Content], all []entry, app *v1alpha1.Application, lookup Lookup) (entry, *opened) {
	own := d.own(all)
	if len(own) == 0 || numberOf(own[0]) < max(d.last, d.latest().number) {
		return nil, nil
	}
	known := s.recent.get(app.Namespace, own[0].Name)
	if known == nil || known.recorded == nil || known.entry.UID != own[0].UID || known.recorded.source != sourceOf(app) {
		return nil, nil
	}
	now := known.recorded.inputs
	for kind, definitions := range now.Definitions {
		for typ, was := range definitions {
			if is, err := lookup(kind, typ); err != nil || !reflect.DeepEqual(is, was) {
				return nil, nil
			}
		}
	}
	if now.describe(app); !reflect.DeepEqual(now, known.recorded.inputs) {
		return nil, nil
	}
	return own[0], known
}

// RecordBinding returns the snapshot that holds what [Bind] gives, which it stores unless the newest one does. While a
// binding's pin stays, the traits that it adds keep the definitions that they had. The caller keeps the snapshot in
// status.desired.
func (s *Store) RecordBinding(ctx context.Context, app *v1alpha1.Application, binding *v1alpha1.ApplicationBinding, base Content, components []v1alpha1.Component, lookup Lookup) (v1alpha1.Snapshot, Content, error) {
	d := draft[Content]{series: series{bindingKind, binding}, owned: true}
	d.last = d.number(binding.Status.Desired.Name)
	all, err := s.claim(ctx, d.series, func() (metav1.Object, error) {
		return s.client.Trimtab.ApplicationBindings(binding.Namespace).Get(ctx, binding.Name, metav1.GetOptions{})
	})
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	newest := d.last
	if own := d.own(all); len(own) > 0 {
		newest = max(newest, numberOf(own[0]))
	}
	previous, err := s.pinnedSnapshot(ctx, binding, base, newest)
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	content, err := rebind(previous, base, app, binding, components, lookup)
	if err == nil {
		err = s.keepNames(ctx, d.series, all, &binding.Status.Delivery, &content, app)
	}
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	traits, err := traitsAnnotation(binding, base, content, newest)
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	d.annotations = map[string]string{annotationPositions: content.positionsAnnotation(), annotationTraits: traits}
	bound := content
	d.as = func(int64) Content { return bound }
	d.origin = func() (Origin, error) { return Origin{RollbackOf: base.RollbackOf}, nil }
	content, number, err := d.record(ctx, s.Reader, all)
	if err != nil {
		return v1alpha1.Snapshot{}, Content{}, err
	}
	return v1alpha1.Snapshot{Name: d.name(number), Revision: base.Revision}, content, nil
}

// rebind is [Bind] with the definitions and metadata of an earlier snapshot, which may be empty.
func rebind(previous, base Content, app *v1alpha1.Application, binding *v1alpha1.ApplicationBinding, components []v1alpha1.Component, lookup Lookup) (Content, error) {
	content, err := Bind(base, app, binding, components, func(kind render.Kind, typ string) (render.Definition, error) {
		if kept, ok := previous.Definitions[kind][typ]; ok {
			return kept, nil
		}
		return lookup(kind, typ)
	})
	content.inherit(previous)
	return content, err
}

// pinnedSnapshot returns a binding's newest snapshot if it is of the revision that the binding pins.
func (s *Store) pinnedSnapshot(ctx context.Context, binding *v1alpha1.ApplicationBinding, base Content, number int64) (Content, error) {
	of := series{bindingKind, binding}
	if binding.Spec.Revision == "" || number == 0 {
		return Content{}, nil
	}
	previous, err := load[Content](ctx, s.Reader, binding.Namespace, of.name(number), of.has)
	if reasonOf(err) == NotFound || err == nil && previous.Revision != base.Revision {
		return Content{}, nil
	}
	return previous, err
}

// claim returns what the cache has under a series' labels, and adopts the copies that have no owner.
func (s *Store) claim(ctx context.Context, of series, live func() (metav1.Object, error)) ([]entry, error) {
	all, err := s.migrate(ctx, of)
	if err != nil {
		return nil, err
	}
	checked := false
	for _, e := range all {
		if metav1.GetControllerOfNoCopy(e) != nil || !of.has(e) || isLegacy(e) {
			continue
		}
		// They may be orphans because the owner is being deleted that way, which its cache does not show yet.
		if !checked {
			owner, err := live()
			if err != nil {
				return nil, fmt.Errorf("adopting %s: %w", e.Name, err)
			}
			if owner.GetUID() != of.owner.GetUID() || owner.GetDeletionTimestamp() != nil {
				return nil, fmt.Errorf("adopting %s: the %s has been deleted", e.Name, of.kind)
			}
			checked = true
		}
		patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
			UID: e.UID, ResourceVersion: e.ResourceVersion, OwnerReferences: append(slices.Clone(e.OwnerReferences), of.reference()),
		}})
		if err == nil {
			_, err = s.client.Trimtab.StoredRevisions(e.Namespace).Patch(ctx, e.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("adopting %s: %w", e.Name, err)
		}
	}
	return all, nil
}
