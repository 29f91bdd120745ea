package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of Site.
var SchemeGroupVersion = schema.GroupVersion{Group: "bench.trimtab.dev", Version: "v1"}

// Resource qualifies a plural resource name with the group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers Site.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

// Site owns a ConfigMap, a Service and a Deployment. Its conditions are metav1's, which cost Knative less than its own.
//
// +genclient
// +genreconciler:krshapedlogic=false
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SiteSpec `json:"spec"`
	// +optional
	Status SiteStatus `json:"status,omitzero"`
}

// GetGroupVersionKind gives the kind even when TypeMeta is empty.
func (*Site) GetGroupVersionKind() schema.GroupVersionKind {
	return SchemeGroupVersion.WithKind("Site")
}

// SiteSpec is what to serve.
type SiteSpec struct {
	Image    string `json:"image"`
	Page     string `json:"page"`
	Replicas int32  `json:"replicas"`
	// Assets is how many further ConfigMaps the Site has.
	// +optional
	Assets int32 `json:"assets,omitempty"`
}

// SiteStatus has the condition Ready.
type SiteStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// SiteList is a list of Sites.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Site `json:"items"`
}
