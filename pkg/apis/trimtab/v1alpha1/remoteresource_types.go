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
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.status.placements[0]`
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

	// Placements are the first ten that select the RemoteResource, sorted. More than one is a conflict.
	// +optional
	// +listType=atomic
	Placements []string `json:"placements,omitempty"`

	// Clusters has an entry for each cluster that the object goes to or is leaving, sorted by name.
	// +optional
	// +listType=atomic
	Clusters []RemoteStatus `json:"clusters,omitempty"`
}

// RemoteStatus is the state of the object in one cluster.
type RemoteStatus struct {
	// Name is a Target's.
	Name string `json:"name"`

	// Status is the object's health, and Unknown while the cluster does not answer.
	Status MemberStatus `json:"status"`

	// Leaving is set if the cluster is no longer picked. It then has no bearing on readiness.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// Message gives the reason for the status.
	// +optional
	Message string `json:"message,omitempty"`

	// Remote is the object's own status, as last seen. Nothing of a Secret is mirrored.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Remote *runtime.RawExtension `json:"remote,omitempty"`

	// Truncated is set if the largest fields were left out of Remote.
	// +optional
	Truncated bool `json:"truncated,omitempty"`
}
