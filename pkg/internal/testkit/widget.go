package testkit

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group of every kind made for a test.
const Group = "test.trimtab.dev"

// Widget is a custom kind with metav1.Conditions, known to no scheme.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status,omitzero"`
}

// WidgetSpec means whatever a test wants it to.
type WidgetSpec struct {
	Value string `json:"value,omitempty"`
	Count int    `json:"count,omitempty"`
}

// WidgetStatus has the fields that the framework keeps, and one more.
type WidgetStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Value              string             `json:"value,omitempty"`
}

// GetGroupVersionKind tells the framework the kind.
func (*Widget) GetGroupVersionKind() schema.GroupVersionKind { return Kind("Widget") }

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = append([]metav1.Condition(nil), w.Status.Conditions...)
	return &out
}

// Kind is a kind in [Group].
func Kind(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: Group, Version: "v1", Kind: kind}
}

// Resource is where [CRD] serves a kind.
func Resource(kind string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: Group, Version: "v1", Resource: strings.ToLower(kind) + "s"}
}

// CRD defines a namespaced kind in [Group] that takes any content, with or without a status subresource.
func CRD(kind string, status bool) []byte {
	subresources := "{}"
	if status {
		subresources = "{status: {}}"
	}
	return fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: %[4]s
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, Resource(kind).Resource, Group, kind, subresources)
}
