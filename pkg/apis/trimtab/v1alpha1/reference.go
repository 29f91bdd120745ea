package v1alpha1

// Reference names an object in the same namespace.
type Reference struct {
	// Name is the object's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// KeyReference names an entry of a Secret or a ConfigMap in the same namespace.
type KeyReference struct {
	// Name is the object's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Key can be left out if there is one entry.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}
