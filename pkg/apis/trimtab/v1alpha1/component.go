package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime"
)

// Component is one use of a ComponentDefinition.
type Component struct {
	// Name is unique in the Application.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Type names a ComponentDefinition, as NAME or, to pin a version, NAME@VERSION.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type"`

	// InstanceName is what the component's objects are named after. The default is APPLICATION-COMPONENT.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	InstanceName string `json:"instanceName,omitempty"`

	// Properties are the definition's parameters, or a chart's values.
	// +optional
	// +nullable
	// +kubebuilder:pruning:PreserveUnknownFields
	Properties *runtime.RawExtension `json:"properties,omitempty"`

	// Traits change what the definition makes, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Traits []Trait `json:"traits,omitempty"`

	// DependsOn names components that must be healthy before this one is created or changed.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=63
	DependsOn []string `json:"dependsOn,omitempty"`
}

// Trait is one use of a TraitDefinition.
type Trait struct {
	// Type names a TraitDefinition, as NAME or, to pin a version, NAME@VERSION.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type"`

	// Properties are the definition's parameters.
	// +optional
	// +nullable
	// +kubebuilder:pruning:PreserveUnknownFields
	Properties *runtime.RawExtension `json:"properties,omitempty"`
}
