package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// Placement picks Targets, for the RemoteResources that it selects and the bindings that name it.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tplace,categories=trimtab
// +kubebuilder:printcolumn:name="Targets",type=string,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Placement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which Targets and resources.
	Spec PlacementSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status PlacementStatus `json:"status,omitzero"`
}

// PlacementList is a list of Placements.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Placement `json:"items"`
}

// PlacementSpec says which Targets to pick, and which RemoteResources go there.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.count) && has(self.all) && self.all)",message="set count or all, not both"
type PlacementSpec struct {
	// TargetSelector picks among the Targets of the same namespace. A missing or empty one matches them all.
	// +optional
	TargetSelector *Selector `json:"targetSelector,omitempty"`

	// Count is how many Targets to pick. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count,omitempty"`

	// All picks every Target that matches.
	// +optional
	All bool `json:"all,omitempty"`

	// FailoverAfter is how long a picked Target may be unready before another replaces it. By default none does.
	// +optional
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`

	// ResourceSelector groups RemoteResources of the same namespace. A missing or empty one matches none.
	// +optional
	ResourceSelector *Selector `json:"resourceSelector,omitempty"`

	// ExpectedResources is how many the group should have. With fewer, the Placement is not Ready.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ExpectedResources int32 `json:"expectedResources,omitempty"`
}

// PlacementStatus is the choice, and the state of the group.
type PlacementStatus struct {
	duckv1.Status `json:",inline"`

	// Targets are those picked, sorted.
	// +optional
	// +listType=atomic
	Targets []string `json:"targets,omitempty"`
}
