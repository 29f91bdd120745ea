package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Website serves the files of a ConfigMap.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WebsiteSpec   `json:"spec"`
	Status            WebsiteStatus `json:"status,omitzero"`
}

// WebsiteSpec is what to serve.
type WebsiteSpec struct {
	// Content names a ConfigMap in the same namespace.
	Content string `json:"content"`
	// Replicas is left to others, such as an autoscaler, if it is unset.
	Replicas *int32 `json:"replicas,omitempty"`
}

// WebsiteStatus has the condition Ready.
type WebsiteStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// GetGroupVersionKind is all that the framework needs to watch the type, with no scheme or generated client.
func (*Website) GetGroupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "examples.trimtab.dev", Version: "v1", Kind: "Website"}
}

// DeepCopyObject implements runtime.Object. For a larger type, generate it.
func (w *Website) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	if w.Spec.Replicas != nil {
		out.Spec.Replicas = new(*w.Spec.Replicas)
	}
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}
