package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// RemoteResource is one object, delivered wherever its Placement says.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tremote,categories=trimtab
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.manifest.kind`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RemoteResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the object.
	Spec RemoteResourceSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status RemoteResourceStatus `json:"status,omitzero"`
}

// RemoteResourceList is a list of RemoteResources.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type RemoteResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RemoteResource `json:"items"`
}

// RemoteResourceSpec is an object, and how far it is managed.
type RemoteResourceSpec struct {
	// Manifest is the object. It needs an apiVersion, a kind and a name.
	// +kubebuilder:pruning:PreserveUnknownFields
	Manifest runtime.RawExtension `json:"manifest"`

	// Secrets of this namespace are copied into the manifest's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Secrets []RemoteSecret `json:"secrets,omitempty"`

	// Policy is Manage, ObserveOnly or OrphanOnDelete. The default is Manage.
	// +optional
	Policy RemotePolicy `json:"policy,omitempty"`
}

// RemoteSecret is a Secret that is sent along.
type RemoteSecret struct {
	// Name is that of a Secret in the RemoteResource's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// RemoteName is the name of the copy. The default is the same.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	RemoteName string `json:"remoteName,omitempty"`
}

// RemotePolicy is how far a remote object is managed.
//
// +kubebuilder:validation:Enum=Manage;ObserveOnly;OrphanOnDelete
type RemotePolicy string

// The policies of a RemoteResource.
const (
	// PolicyManage creates, updates and deletes the object.
	PolicyManage RemotePolicy = "Manage"
	// PolicyObserveOnly reports on the object, and never writes it.
	PolicyObserveOnly RemotePolicy = "ObserveOnly"
	// PolicyOrphanOnDelete creates and updates the object, and never deletes it.
	PolicyOrphanOnDelete RemotePolicy = "OrphanOnDelete"
)

// RemoteResourceStatus is what the controller last saw of the object.
type RemoteResourceStatus struct {
	duckv1.Status `json:",inline"`
}
