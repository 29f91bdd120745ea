// Package v1 is the current API of the database example, and the version that is stored.
package v1

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
)

// GroupVersion is that of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "examples.trimtab.dev", Version: "v1"}

// Database is a replicated database with a bucket for its backups.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              DatabaseSpec   `json:"spec"`
	Status            DatabaseStatus `json:"status,omitzero"`
}

// DatabaseSpec is what to run.
type DatabaseSpec struct {
	// Engine picks the DatabaseClass that offers it.
	Engine string `json:"engine"`
	// Version is the tag of the class's image. Each new one is followed by a migration.
	Version  string  `json:"version"`
	Replicas int32   `json:"replicas"`
	Storage  Storage `json:"storage"`
	// BackupDays is how long the bucket keeps a backup. Zero is for ever.
	BackupDays int32 `json:"backupDays,omitempty"`
}

// Storage describes each replica's volume.
type Storage struct {
	GiB int32 `json:"gib"`
}

// DatabaseStatus has the condition Ready.
type DatabaseStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	// Replicas is the number that exist, for the scale subresource.
	Replicas int32  `json:"replicas,omitempty"`
	Bucket   string `json:"bucket,omitempty"`
	// MigratedTo is the last version whose migration succeeded.
	MigratedTo string `json:"migratedTo,omitempty"`
}

// Validate is called for every create and update, and for kubectl scale.
func (d *Database) Validate(ctx context.Context) (errs *apis.FieldError) {
	if d.Spec.Replicas%2 == 0 {
		errs = errs.Also(apis.ErrInvalidValue(d.Spec.Replicas, "replicas", "a quorum needs an odd number"))
	}
	if old, ok := apis.GetBaseline(ctx).(*Database); ok {
		if d.Spec.Engine != old.Spec.Engine {
			errs = errs.Also(apis.ErrGeneric("cannot be changed", "engine"))
		}
		if d.Spec.Storage != old.Spec.Storage {
			errs = errs.Also(apis.ErrGeneric("cannot be changed", "storage"))
		}
	}
	return errs.ViaField("spec")
}

// GetGroupVersionKind tells the framework the kind.
func (*Database) GetGroupVersionKind() schema.GroupVersionKind {
	return GroupVersion.WithKind("Database")
}

// DeepCopyObject implements runtime.Object.
func (d *Database) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &out
}
