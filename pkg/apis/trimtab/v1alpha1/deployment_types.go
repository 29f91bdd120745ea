package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// ApplicationDeployment governs how an Application or a binding reaches its desired revision.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tdeploy,categories=trimtab
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ApplicationDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says how.
	Spec ApplicationDeploymentSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status ApplicationDeploymentStatus `json:"status,omitzero"`
}

// ApplicationDeploymentList is a list of ApplicationDeployments.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ApplicationDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationDeployment `json:"items"`
}

// ApplicationDeploymentSpec says how a revision is reached, and never which one.
//
// +kubebuilder:validation:XValidation:rule="has(self.application) != has(self.binding)",message="set exactly one of application and binding"
type ApplicationDeploymentSpec struct {
	// Application is the one governed, in the same namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Application string `json:"application,omitempty"`

	// Binding is the ApplicationBinding governed, in the same namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Binding string `json:"binding,omitempty"`
}

// ApplicationDeploymentStatus is how far the rollout has come.
type ApplicationDeploymentStatus struct {
	duckv1.Status `json:",inline"`
}
