package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Application groups the objects of the listed kinds that match its selector
// in its namespace.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=app,categories=all
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, a compatible schema for the API of kubernetes-sigs/application"
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.descriptor.type`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.descriptor.version`
// +kubebuilder:printcolumn:name="Owner",type=boolean,JSONPath=`.spec.addOwnerRef`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.componentsReady`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what belongs to the Application.
	// +optional
	Spec ApplicationSpec `json:"spec,omitzero"`

	// Status is what the controller last saw.
	// +optional
	Status ApplicationStatus `json:"status,omitzero"`
}

// GetGroupVersionKind gives the kind even when TypeMeta is empty, as it is in an informer.
func (*Application) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("Application")
}

// ApplicationSpec says what belongs to an Application.
type ApplicationSpec struct {
	// ComponentKinds are the kinds to select from.
	ComponentKinds []metav1.GroupKind `json:"componentKinds,omitempty"`

	// Selector picks the components by label. A missing or empty one picks nothing.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// AddOwnerRef makes the Application an owner of its components, so that
	// deleting it deletes them.
	AddOwnerRef bool `json:"addOwnerRef,omitempty"`

	// AssemblyPhase is the installer's word on whether every component has been
	// created: Pending, Succeeded or Failed. Empty means Succeeded.
	AssemblyPhase AssemblyPhase `json:"assemblyPhase,omitempty"`

	// Descriptor tells people what the Application is.
	// +optional
	Descriptor Descriptor `json:"descriptor,omitzero"`

	// Info holds facts for the Application's users, such as where to reach it.
	Info []InfoItem `json:"info,omitempty"`
}

// AssemblyPhase says how far an installer has got.
type AssemblyPhase string

// The phases that installers set.
const (
	AssemblyPending   AssemblyPhase = "Pending"
	AssemblySucceeded AssemblyPhase = "Succeeded"
	AssemblyFailed    AssemblyPhase = "Failed"
)

// ApplicationList is a list of Applications.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Application `json:"items"`
}
