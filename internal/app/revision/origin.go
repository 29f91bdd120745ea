package revision

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations of a stored copy.
const (
	// annotationCreated outlasts a restore or a migration, which creationTimestamp does not.
	annotationCreated    = "revisions.trimtab.dev/created"
	annotationManager    = "revisions.trimtab.dev/manager"
	annotationRollbackOf = "revisions.trimtab.dev/rollback-of"
)

// AnnotationRollback is on an Application, and holds a [RollbackMark].
const AnnotationRollback = "revisions.trimtab.dev/rollback"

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
