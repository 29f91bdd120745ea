package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// StoredRevision is an immutable revision of an Application, snapshot of a binding, or version of a definition. Only
// the controller writes it. It can hold the values of Secrets, so the view role may not read it.
//
// +genclient
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.revision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type StoredRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Revision is the number among its owner's revisions.
	Revision int64 `json:"revision"`

	// Data is the content, in the format that it names. `trimtab history` prints it.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="data is immutable"
	Data runtime.RawExtension `json:"data"`
}

// StoredRevisionList is a list of StoredRevisions.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type StoredRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []StoredRevision `json:"items"`
}

// GetGroupVersionKind returns the kind, which a decoded object does not carry.
func (*StoredRevision) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("StoredRevision")
}
