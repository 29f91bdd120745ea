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
// +kubebuilder:printcolumn:name="Resources",type=string,JSONPath=`.status.resourcesReady`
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
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration such as 90s, 5m or 1h"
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

	// ResourcesReady is READY/TOTAL of the group. The total is at least ExpectedResources.
	// +optional
	ResourcesReady string `json:"resourcesReady,omitempty"`

	// Resources lists at most 100 of the group's RemoteResources, the unready ones first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Resources []PlacedResource `json:"resources,omitempty"`
}

// PlacedResource is the health of one RemoteResource of a group.
type PlacedResource struct {
	// Name is the RemoteResource's.
	Name string `json:"name"`

	// Status is Ready once the object is ready in every picked cluster.
	Status MemberStatus `json:"status"`

	// Message gives the reason for the status.
	// +optional
	Message string `json:"message,omitempty"`
}
