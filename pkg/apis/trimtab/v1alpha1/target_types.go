package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

const (
	// TargetNameLabel is a label that a Placement's selector sees on every Target, with the Target's name as its value.
	TargetNameLabel = "trimtab.dev/target"
	// AcceptClusterAnnotation lets a Target that has deliveries stand for another cluster, which its value identifies.
	AcceptClusterAnnotation = "trimtab.dev/accept-cluster"
)

// Target is a remote cluster.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ttarget,categories=trimtab
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Target struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says how to reach it.
	Spec TargetSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status TargetStatus `json:"status,omitzero"`
}

// TargetList is a list of Targets.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type TargetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Target `json:"items"`
}

// TargetSpec says how to reach a cluster.
type TargetSpec struct {
	// KubeconfigSecretRef is a Secret in the same namespace. The default key is "kubeconfig", or the only one.
	KubeconfigSecretRef KeyReference `json:"kubeconfigSecretRef"`
}

// TargetStatus is what the controller last saw of a cluster. It is Ready while the cluster answers.
type TargetStatus struct {
	duckv1.Status `json:",inline"`

	// Version is the cluster's, such as v1.36.3, as last seen.
	// +optional
	Version string `json:"version,omitempty"`

	// Server is the address at which the cluster last answered.
	// +optional
	Server string `json:"server,omitempty"`

	// ClusterID is the UID of the cluster's kube-system namespace, if the credentials may read that. It tells new
	// credentials from another cluster. Without it, Server does.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`
}
