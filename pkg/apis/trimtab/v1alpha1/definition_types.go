package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// ComponentDefinition is a template that any number of Applications make objects from.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tcomp,categories=trimtab
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.latestVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ComponentDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the template.
	Spec ComponentDefinitionSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status DefinitionStatus `json:"status,omitzero"`
}

// ComponentDefinitionList is a list of ComponentDefinitions.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ComponentDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ComponentDefinition `json:"items"`
}

// TraitDefinition is a template that changes or adds to what a component makes.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ttrait,categories=trimtab
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.latestVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type TraitDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the template.
	Spec TraitDefinitionSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status DefinitionStatus `json:"status,omitzero"`
}

// TraitDefinitionList is a list of TraitDefinitions.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type TraitDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []TraitDefinition `json:"items"`
}

// ComponentDefinitionSpec is the template of a component.
type ComponentDefinitionSpec struct {
	// Schematic is a CUE template or a Helm chart.
	// +kubebuilder:validation:XValidation:rule="has(self.cue) != has(self.helm)",message="set exactly one of cue and helm"
	Schematic ComponentSchematic `json:"schematic"`

	// Status says how to judge the objects. The default is kstatus.
	// +optional
	Status StatusTemplates `json:"status,omitzero"`

	// Version is a name by which components can pin this spec, besides the number that every change gets.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version,omitempty"`
}

// TraitDefinitionSpec is the template of a trait.
type TraitDefinitionSpec struct {
	// Schematic is a CUE template.
	Schematic TraitSchematic `json:"schematic"`

	// AppliesToWorkloads limits the trait to components of these types, or whose workload is of these resources:
	// "webservice", "deployments.apps", "*.apps" or "*". The default is all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	AppliesToWorkloads []string `json:"appliesToWorkloads,omitempty"`

	// ConflictsWith names the traits that a component cannot have beside this one.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	ConflictsWith []string `json:"conflictsWith,omitempty"`

	// Status says how to judge the objects that the trait adds. The default is kstatus.
	// +optional
	Status StatusTemplates `json:"status,omitzero"`

	// Version is a name by which components can pin this spec, besides the number that every change gets.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version,omitempty"`
}

// ComponentSchematic is what a component is rendered from.
type ComponentSchematic struct {
	// CUE is a template in KubeVela's dialect.
	// +optional
	CUE *CUE `json:"cue,omitempty"`

	// Helm is a chart, whose values are the component's properties.
	// +optional
	Helm *Helm `json:"helm,omitempty"`
}

// TraitSchematic is what a trait is rendered from.
type TraitSchematic struct {
	// CUE is a template in KubeVela's dialect.
	CUE CUE `json:"cue"`
}

// CUE is a template in KubeVela's dialect.
type CUE struct {
	// Template is the CUE source, of at most 256 KiB.
	// +kubebuilder:validation:MaxLength=262144
	Template string `json:"template"`
}

// Helm says where a chart is, and pins it.
//
// +kubebuilder:validation:XValidation:rule="has(self.repository) != has(self.configMap)",message="set exactly one of repository and configMap"
// +kubebuilder:validation:XValidation:rule="has(self.version) || has(self.digest)",message="pin the chart with version or digest"
// +kubebuilder:validation:XValidation:rule="!has(self.repository) || has(self.chart)",message="name the chart in the repository"
type Helm struct {
	// Repository is the http, https or oci URL of a repository.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^(https?|oci)://.+`
	Repository string `json:"repository,omitempty"`

	// Chart is the chart's name in the repository.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Chart string `json:"chart,omitempty"`

	// ConfigMap holds the chart's archive, in the definition's namespace.
	// +optional
	ConfigMap *KeyReference `json:"configMap,omitempty"`

	// Version is the chart's exact version.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`

	// Digest is that of the archive, or in an OCI registry of its manifest.
	// +optional
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest string `json:"digest,omitempty"`

	// SecretRef holds the repository's username and password, or its ca.crt, in the definition's namespace.
	// +optional
	SecretRef *Reference `json:"secretRef,omitempty"`

	// SkipHooks runs none of the chart's hooks, as helm's --no-hooks.
	// +optional
	SkipHooks bool `json:"skipHooks,omitempty"`

	// EmptyLookups makes the chart's lookup find nothing, as under helm template.
	// +optional
	EmptyLookups bool `json:"emptyLookups,omitempty"`
}

// StatusTemplates are CUE that judges live objects.
type StatusTemplates struct {
	// HealthPolicy sets isHealth.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	HealthPolicy string `json:"healthPolicy,omitempty"`

	// CustomStatus sets message.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CustomStatus string `json:"customStatus,omitempty"`
}

// DefinitionStatus is what the controller last saw of a definition. It is Ready if it compiles.
type DefinitionStatus struct {
	duckv1.Status `json:",inline"`

	// LatestVersion is the number of the present spec, such as v3.
	// +optional
	LatestVersion string `json:"latestVersion,omitempty"`

	// LatestPin, after NAME@, pins the present spec by content.
	// +optional
	LatestPin string `json:"latestPin,omitempty"`
}
