package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// The annotations of a stored copy.
const (
	// annotationCreated outlasts a restore or a migration, which creationTimestamp does not.
	annotationCreated    = "revisions.trimtab.dev/created"
	annotationManager    = "revisions.trimtab.dev/manager"
	annotationRollbackOf = "revisions.trimtab.dev/rollback-of"
)

// The annotations of an owner.
const (
	// annotationLatest is NUMBER-DIGEST. A backup keeps it where it drops the status, so an owner that is restored before
	// its revisions does not give their names to other content.
	annotationLatest = "revisions.trimtab.dev/latest"
	// AnnotationRollback holds a [RollbackMark].
	AnnotationRollback = "revisions.trimtab.dev/rollback"
)

// RollbackManager is the field manager that a rollback is attributed to.
const RollbackManager = "trimtab"

// RollbackMark says that an Application's next generation is a rollback to a revision.
func RollbackMark(app metav1.Object, revision string) string {
	return fmt.Sprintf("%s %s.%d", revision, app.GetUID(), app.GetGeneration()+1)
}

// Origin says how a revision came to be.
type Origin struct {
	Created time.Time
	// Manager is the field manager that changed the spec. It is empty if the spec did not change, or nobody knows.
	Manager string
	// RollbackOf is the revision that `trimtab rollback` returned to.
	RollbackOf string
}

// OriginOf reads a stored copy's annotations.
func OriginOf(stored metav1.Object) Origin {
	annotations := stored.GetAnnotations()
	created, err := time.Parse(time.RFC3339, annotations[annotationCreated])
	if err != nil {
		created = stored.GetCreationTimestamp().Time
	}
	return Origin{created.UTC(), annotations[annotationManager], annotations[annotationRollbackOf]}
}

func (o Origin) annotations() map[string]string {
	annotations := map[string]string{annotationCreated: o.Created.UTC().Format(time.RFC3339)}
	for key, value := range map[string]string{annotationManager: o.Manager, annotationRollbackOf: o.RollbackOf} {
		if value != "" {
			annotations[key] = value
		}
	}
	return annotations
}

// originOfSpec tells who gave app its spec. live is a later read of it, with its managed fields.
func originOfSpec(app, live metav1.Object) Origin {
	if revision, source, _ := strings.Cut(app.GetAnnotations()[AnnotationRollback], " "); source == sourceOf(app) {
		return Origin{Manager: RollbackManager, RollbackOf: revision}
	}
	var last metav1.ManagedFieldsEntry
	for _, e := range live.GetManagedFields() {
		writesSpec := e.Subresource == "" && e.FieldsV1 != nil && strings.Contains(e.FieldsV1.GetRawString(), `"f:spec"`)
		if writesSpec && sourceOf(live) == sourceOf(app) && !e.Time.Before(last.Time) {
			last = e
		}
	}
	return Origin{Manager: last.Manager}
}

// sourceOf identifies one spec of one object.
func sourceOf(owner metav1.Object) string {
	return fmt.Sprintf("%s.%d", owner.GetUID(), owner.GetGeneration())
}

// latest reads the owner's annotationLatest.
func (s series) latest() (number int64, digest string) {
	text, digest, _ := strings.Cut(s.owner.GetAnnotations()[annotationLatest], "-")
	// It is a user's to edit, and must leave room to count on.
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 0 {
		return 0, ""
	}
	return number, digest
}

// setLatest writes the owner's annotationLatest and annotationPositions, unless the first names e already.
func (s series) setLatest(ctx context.Context, r *Reader, e entry, positions string) (err error) {
	value := fmt.Sprintf("%d-%s", numberOf(e), shortDigest(e.Labels[labelDigest]))
	if s.owner.GetAnnotations()[annotationLatest] == value || s.owner.GetDeletionTimestamp() != nil {
		return nil
	}
	annotations := map[string]string{annotationLatest: value}
	if positions != s.owner.GetAnnotations()[annotationPositions] {
		annotations[annotationPositions] = positions
	}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {UID: s.owner.GetUID(), Annotations: annotations}})
	if err != nil {
		return err
	}
	client, namespace, name, options := r.client.Trimtab, s.owner.GetNamespace(), s.owner.GetName(), metav1.PatchOptions{}
	switch s.kind {
	case applicationKind:
		_, err = client.Applications(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	case bindingKind:
		_, err = client.ApplicationBindings(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	case string(render.ComponentKind):
		_, err = client.ComponentDefinitions(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	default:
		_, err = client.TraitDefinitions(namespace).Patch(ctx, name, types.MergePatchType, patch, options)
	}
	// Invalid means another UID: the owner has been replaced.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
		return fmt.Errorf("recording %s as the latest: %w", e.Name, err)
	}
	return nil
}
