package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// legacyKind is what the first release stored revisions in, and what Kubernetes' view role can read. Each is moved when
// its owner is next reconciled, and so under the Lease that keeps an older replica from storing it again.
const legacyKind = "ControllerRevision"

func isLegacy(e entry) bool { return e.Kind == legacyKind }

func legacyEntry(meta metav1.ObjectMeta) entry {
	meta.Labels = labels.Merge(meta.Labels, labels.Set{labelMigrated: "true"})
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: legacyKind}, ObjectMeta: meta}
}

func fromLegacy(legacy *appsv1.ControllerRevision) *v1alpha1.StoredRevision {
	e := legacyEntry(legacy.ObjectMeta)
	return &v1alpha1.StoredRevision{TypeMeta: e.TypeMeta, ObjectMeta: e.ObjectMeta, Revision: legacy.Revision, Data: legacy.Data}
}

// Migrate moves a binding's snapshots out of ControllerRevisions, whether or not it can be rendered.
func (s *Store) Migrate(ctx context.Context, binding *v1alpha1.ApplicationBinding) error {
	_, err := s.migrate(ctx, series{bindingKind, binding})
	return err
}

// migrate moves a series out of ControllerRevisions, and returns all that is then under its labels.
func (r *Reader) migrate(ctx context.Context, of series) ([]entry, error) {
	all, legacy, err := r.cached(ctx, of)
	if err != nil {
		return nil, err
	}
	for _, e := range legacy {
		if !of.has(e) || e.DeletionTimestamp != nil {
			continue
		}
		moved, err := r.move(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("migrating ControllerRevision %s: %w", e.Name, err)
		}
		if i := slices.IndexFunc(all, func(known entry) bool { return known.UID == e.UID }); i >= 0 && moved != nil {
			all[i] = moved
		}
	}
	return all, nil
}

// move deletes a ControllerRevision only once a StoredRevision holds its data. It returns nil if it has moved nothing.
func (r *Reader) move(ctx context.Context, e entry) (entry, error) {
	legacy, err := r.client.Apps.ControllerRevisions(e.Namespace).Get(ctx, e.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	old, revisions := fromLegacy(legacy), r.client.Trimtab.StoredRevisions(e.Namespace)
	stored, err := revisions.Create(ctx, &v1alpha1.StoredRevision{Revision: old.Revision, Data: old.Data, ObjectMeta: metav1.ObjectMeta{
		Name: old.Name, Labels: old.Labels, OwnerReferences: old.OwnerReferences,
		Annotations: labels.Merge(old.Annotations, labels.Set{annotationCreated: OriginOf(old).Created.Format(time.RFC3339)}),
	}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if stored, err = revisions.Get(ctx, old.Name, metav1.GetOptions{}); err == nil && !sameData(stored, old) {
			reconciler.Warningf(ctx, "RevisionNotMigrated",
				"ControllerRevision %s differs from the StoredRevision of that name, which is used: delete one of them", old.Name)
			return nil, nil
		}
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return entryOf(stored), r.remove(ctx, []entry{entryOf(old)})
}

func sameData(a, b *v1alpha1.StoredRevision) bool {
	var first, second map[string]any
	return json.Unmarshal(a.Data.Raw, &first) == nil && json.Unmarshal(b.Data.Raw, &second) == nil && reflect.DeepEqual(first, second)
}
