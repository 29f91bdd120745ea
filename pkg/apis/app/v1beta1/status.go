package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ApplicationStatus is what the controller last saw of an Application.
type ApplicationStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions include Ready and Error.
	Conditions []Condition `json:"conditions,omitempty"`

	// Components are the selected objects, with their health.
	Components []Component `json:"components,omitempty"`

	// ComponentsReady is the number of ready components over their total, for example "3/4".
	ComponentsReady string `json:"componentsReady,omitempty"`
}

// Component is one selected object.
type Component struct {
	// Group is empty for the core group.
	Group string `json:"group,omitempty"`
	// Kind is the object's kind.
	Kind string `json:"kind,omitempty"`
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// Link is the object's path on the API server.
	Link string `json:"link,omitempty"`
	// Status is Ready, InProgress or Unknown.
	Status ComponentStatus `json:"status,omitempty"`
}

// ComponentStatus is the health of a component.
type ComponentStatus string

// The health of a component. This API has no word for a failed one.
const (
	ComponentReady      ComponentStatus = "Ready"
	ComponentInProgress ComponentStatus = "InProgress"
	ComponentUnknown    ComponentStatus = "Unknown"
)

// ConditionType names a condition.
type ConditionType string

// The conditions that clients of this API expect.
const (
	ConditionReady ConditionType = "Ready"
	ConditionError ConditionType = "Error"
)

// Condition is one aspect of an Application's state.
type Condition struct {
	// Type names the aspect.
	Type ConditionType `json:"type"`
	// Status is True, False or Unknown.
	Status corev1.ConditionStatus `json:"status"`
	// Reason is the cause, as one word.
	Reason string `json:"reason,omitempty"`
	// Message is the cause, for people.
	Message string `json:"message,omitempty"`
	// LastUpdateTime is when anything in the condition last changed.
	// +optional
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitzero"`
	// LastTransitionTime is when the status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}
