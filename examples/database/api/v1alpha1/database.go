// Package v1alpha1 is the first API of the database example, which is still served.
package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/trimtab-dev/trimtab/examples/database/api/v1"
	"github.com/trimtab-dev/trimtab/pkg/conversion"
)

// Database has no setting for backups, and other names for two fields of [v1.Database].
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              DatabaseSpec      `json:"spec"`
	Status            v1.DatabaseStatus `json:"status,omitzero"`
}

// DatabaseSpec is what to run.
type DatabaseSpec struct {
	Engine    string `json:"engine"`
	Version   string `json:"version"`
	Instances int32  `json:"instances"`
	DiskGiB   int32  `json:"diskGiB"`
}

// ToV1 converts up.
func ToV1(from *Database, to *v1.Database) error {
	spec := from.Spec
	to.Spec = v1.DatabaseSpec{Engine: spec.Engine, Version: spec.Version, Replicas: spec.Instances, Storage: v1.Storage{GiB: spec.DiskGiB}}
	to.Status = from.Status
	conversion.Unstash(to, "backup-days", &to.Spec.BackupDays)
	return nil
}

// FromV1 converts down, and keeps what this version has no field for.
func FromV1(from *v1.Database, to *Database) error {
	spec := from.Spec
	to.Spec = DatabaseSpec{Engine: spec.Engine, Version: spec.Version, Instances: spec.Replicas, DiskGiB: spec.Storage.GiB}
	to.Status = from.Status
	return conversion.Stash(to, "backup-days", spec.BackupDays)
}

// GetGroupVersionKind tells the framework the kind.
func (*Database) GetGroupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: v1.GroupVersion.Group, Version: "v1alpha1", Kind: "Database"}
}

// DeepCopyObject implements runtime.Object.
func (d *Database) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &out
}
