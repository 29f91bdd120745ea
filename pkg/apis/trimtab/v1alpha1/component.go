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

	// PropertiesFrom takes properties from Secrets and ConfigMaps in the Application's namespace, which its ServiceAccount
	// must be allowed to get. Revisions hold the references and not the values, and a change to a source is followed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	PropertiesFrom []PropertiesSource `json:"propertiesFrom,omitempty"`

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

// PropertiesSource is one key of a Secret or a ConfigMap.
// +kubebuilder:validation:XValidation:rule="has(self.secretKeyRef) != has(self.configMapKeyRef)",message="set one of secretKeyRef and configMapKeyRef"
type PropertiesSource struct {
	// SecretKeyRef selects a key of a Secret.
	// +optional
	SecretKeyRef *KeySelector `json:"secretKeyRef,omitempty"`

	// ConfigMapKeyRef selects a key of a ConfigMap.
	// +optional
	ConfigMapKeyRef *KeySelector `json:"configMapKeyRef,omitempty"`

	// Path is the property that gets the value as a string, such as auth.password. A backslash escapes a dot. Without a
	// path the value is a YAML map of properties, over which the inline ones are merged.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^.\[\]]+(\.[^.\[\]]+)*$`
	Path string `json:"path,omitempty"`
}

// KeySelector names a key of an object in the same namespace.
type KeySelector struct {
	// Name is the object's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Key is one of its data.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`

	// Optional allows the object or the key to be missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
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
