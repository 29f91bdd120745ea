package revision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// How many copies are kept besides those in use.
const (
	defaultRevisions = 10
	keptSnapshots    = 2
	keptVersions     = 20
)

const (
	// restoreGrace is how long a restored copy is not trimmed.
	restoreGrace = time.Hour
	// clockSkew is how far the API server's clock may be ahead before a new copy passes for a restored one.
	clockSkew = 5 * time.Second
)

// Trim deletes app's oldest revisions past its limit. It keeps those named, and those that app or a binding pins, runs
// or is being given. Before it deletes any it asks the server, since the caches may not show a new pin.
func (s *Store) Trim(ctx context.Context, app *v1alpha1.Application, keep ...string) error {
	limit := int(cmp.Or(app.Spec.RevisionHistoryLimit, defaultRevisions))
	own, err := s.list(ctx, series{applicationKind, app})
	used := sets.New(keep...).Insert(namedBy(app)...)
	if err != nil || len(surplus(own, limit, used)) == 0 {
		return err
	}
	bindings, err := s.bindings.List(ctx, app.Namespace, nil)
	if err != nil {
		return err
	}
	for _, b := range bindings {
		used.Insert(namedByBinding(b, own)...)
	}
	if len(surplus(own, limit, used)) == 0 {
		return nil
	}

	live, err := s.client.Trimtab.Applications(app.Namespace).Get(ctx, app.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("looking for pins: %w", err)
	}
	if live.UID != app.UID || live.Generation != app.Generation {
		return nil // It is about to be reconciled again.
	}
	list, err := s.client.Trimtab.ApplicationBindings(app.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("looking for pins: %w", err)
	}
	for i := range list.Items {
		used.Insert(namedByBinding(&list.Items[i], own)...)
	}
	return s.trim(ctx, surplus(own, limit, used.Insert(namedBy(live)...)))
}

// TrimBinding deletes a binding's older snapshots. It keeps those named, and those that it runs or is being given.
func (s *Store) TrimBinding(ctx context.Context, binding *v1alpha1.ApplicationBinding, keep ...string) error {
	own, err := s.list(ctx, series{bindingKind, binding})
	if err != nil {
		return err
	}
	return s.trim(ctx, surplus(own, keptSnapshots, sets.New(keep...).Insert(delivered(&binding.Status.Delivery)...)))
}

func (r *Reader) list(ctx context.Context, of series) ([]entry, error) {
	all, _, err := r.cached(ctx, of)
	return of.own(all), err
}

// surplus returns the unused copies past the newest limit of them, the oldest first.
func surplus(own []entry, limit int, used sets.Set[string]) []entry {
	unused := slices.DeleteFunc(slices.Clone(own), func(e entry) bool { return used.Has(e.Name) || e.DeletionTimestamp != nil || justRestored(e) })
	unused = unused[min(limit, len(unused)):]
	slices.Reverse(unused)
	return unused
}

// justRestored reports whether e was created lately, and later than it was first stored. What pins it may be yet to come.
func justRestored(e entry) bool {
	return e.CreationTimestamp.Sub(OriginOf(e).Created) > clockSkew && time.Since(e.CreationTimestamp.Time) < restoreGrace
}

// trim passes over an object that has changed since it was judged, which queues the key again.
func (r *Reader) trim(ctx context.Context, entries []entry) error {
	if err := r.remove(ctx, entries); !apierrors.IsConflict(err) {
		return err
	}
	return nil
}

// remove deletes exactly the objects that were judged.
func (r *Reader) remove(ctx context.Context, entries []entry) error {
	for _, e := range entries {
		remove := r.client.Trimtab.StoredRevisions(e.Namespace).Delete
		if isLegacy(e) {
			remove = r.client.Apps.ControllerRevisions(e.Namespace).Delete
		}
		err := remove(ctx, e.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &e.UID, ResourceVersion: &e.ResourceVersion},
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", e.Name, err)
		}
	}
	return nil
}

func namedBy(app *v1alpha1.Application) []string {
	names := append(delivered(&app.Status.Delivery), app.Status.LatestRevision)
	for use := range Uses(app.Spec.Components) {
		if _, revision, held := Held(*use.Type); held {
			names = append(names, revision)
		}
	}
	return names
}

func namedByBinding(b *v1alpha1.ApplicationBinding, revisions []entry) []string {
	name, _ := SplitPin(b.Spec.Revision)
	names := append(delivered(&b.Status.Delivery), name)
	if e, ok := FindPin(revisions, b.Spec.Revision); ok {
		names = append(names, e.Name)
	}
	for _, override := range b.Spec.Overrides {
		for _, trait := range override.Traits {
			if _, revision, held := Held(trait.Type); held {
				names = append(names, revision)
			}
		}
	}
	return names
}

// delivered names the snapshots in a status, and the revisions that they were made from.
func delivered(d *v1alpha1.Delivery) []string {
	names := []string{d.Desired.Name, d.Desired.Revision, d.CurrentSnapshot, d.CurrentRevision}
	for _, c := range d.Clusters {
		names = append(names, c.Snapshot.Name, c.Snapshot.Revision, c.Canary.Name, c.Canary.Revision)
	}
	return names
}
