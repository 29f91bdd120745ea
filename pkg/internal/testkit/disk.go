package testkit

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Disks is a kind with several versions, for tests of conversion.
var Disks = schema.GroupKind{Group: "example.com", Kind: "Disk"}

// DiskV1 has a size in GiB.
type DiskV1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	GiB               int `json:"gib,omitempty"`
}

// DiskV2 renames it, and adds a class.
type DiskV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Size              int    `json:"size,omitempty"`
	Class             string `json:"class,omitempty"`
}

// DiskV3 changes nothing.
type DiskV3 DiskV2

// GetGroupVersionKind names the version.
func (*DiskV1) GetGroupVersionKind() schema.GroupVersionKind { return Disks.WithVersion("v1") }

// GetGroupVersionKind names the version.
func (*DiskV2) GetGroupVersionKind() schema.GroupVersionKind { return Disks.WithVersion("v2") }

// GetGroupVersionKind names the version.
func (*DiskV3) GetGroupVersionKind() schema.GroupVersionKind { return Disks.WithVersion("v3") }

// DeepCopyObject implements [runtime.Object].
func (d *DiskV1) DeepCopyObject() runtime.Object { return &DiskV1{d.TypeMeta, *d.DeepCopy(), d.GiB} }

// DeepCopyObject implements [runtime.Object].
func (d *DiskV2) DeepCopyObject() runtime.Object {
	return &DiskV2{d.TypeMeta, *d.DeepCopy(), d.Size, d.Class}
}

// DeepCopyObject implements [runtime.Object].
func (d *DiskV3) DeepCopyObject() runtime.Object {
	return &DiskV3{d.TypeMeta, *d.DeepCopy(), d.Size, d.Class}
}

// DiskCRD stores v1, and names no conversion.
const DiskCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: disks.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Disk, plural: disks}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {gib: {type: integer}}}}
  - name: v2
    served: true
    storage: false
    schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}, class: {type: string, enum: [fast, cheap]}}}}
`
