package v1alpha1

// Descriptor tells people what an Application is. It affects nothing.
type Descriptor struct {
	// Type is the sort of software, for example "wordpress".
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type,omitempty"`

	// Version is the software's version.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Version string `json:"version,omitempty"`

	// Description says what the Application is for.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Description string `json:"description,omitempty"`

	// Links lead to documentation, dashboards and the like.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Links []Link `json:"links,omitempty"`

	// Maintainers look after the software.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Maintainers []Contact `json:"maintainers,omitempty"`

	// Owners look after this installation of it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Owners []Contact `json:"owners,omitempty"`

	// Keywords help people to find the Application.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	Keywords []string `json:"keywords,omitempty"`

	// Notes are free text for whoever operates the Application.
	// +optional
	// +kubebuilder:validation:MaxLength=16384
	Notes string `json:"notes,omitempty"`
}

// Link is an address with a caption.
type Link struct {
	// Description is the caption.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`

	// URL is the address.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`
}

// Contact is a person or a team.
type Contact struct {
	// Name is what to call them.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// Email is their mail address.
	// +optional
	// +kubebuilder:validation:MaxLength=320
	Email string `json:"email,omitempty"`

	// URL is their page.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`
}
