package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// ApplicationBinding is one more instance of an Application, for an environment.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tbind,categories=trimtab
// +kubebuilder:printcolumn:name="Application",type=string,JSONPath=`.spec.application`
// +kubebuilder:printcolumn:name="Pinned",type=string,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="Current",type=string,JSONPath=`.status.currentRevision`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Suspended",type=boolean,priority=1,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ApplicationBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what differs from the Application.
	Spec ApplicationBindingSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status ApplicationBindingStatus `json:"status,omitzero"`
}

// ApplicationBindingList is a list of ApplicationBindings.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ApplicationBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationBinding `json:"items"`
}

// ApplicationBindingSpec says what differs from the Application, and where the instance goes.
type ApplicationBindingSpec struct {
	// Application is in the same namespace. The binding acts as its ServiceAccount.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Application string `json:"application"`

	// Revision pins the binding to one of the Application's revisions, by name and digest as `trimtab history` prints
	// it: shop-v3-709e6f1139b8. By default the binding follows the latest.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Revision string `json:"revision,omitempty"`

	// Namespace is where the objects go. The default is the binding's own.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// Placement, in the same namespace, picks the clusters. By default the objects stay in this one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Placement string `json:"placement,omitempty"`

	// Suspend stops all writes to the binding's objects. Health is still reported.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// Overrides change components of the Application.
	// +optional
	// +listType=map
	// +listMapKey=component
	// +kubebuilder:validation:MaxItems=128
	Overrides []Override `json:"overrides,omitempty"`
}

// Override changes one component. Maps merge, lists replace, and null removes a key.
type Override struct {
	// Component is the exact name of one of the Application's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Component string `json:"component"`

	// InstanceName is what the component's objects are named after. The default is BINDING-COMPONENT.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	InstanceName string `json:"instanceName,omitempty"`

	// Disable leaves the component out.
	// +optional
	Disable bool `json:"disable,omitempty"`

	// Properties are merged into the component's.
	// +optional
	// +nullable
	// +kubebuilder:pruning:PreserveUnknownFields
	Properties *runtime.RawExtension `json:"properties,omitempty"`

	// PropertiesFrom are added after the component's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	PropertiesFrom []PropertiesSource `json:"propertiesFrom,omitempty"`

	// Traits change, add or disable the component's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Traits []TraitOverride `json:"traits,omitempty"`
}

// TraitOverride changes the component's trait of a type, or adds one if it has none.
type TraitOverride struct {
	Trait `json:",inline"`

	// Disable leaves the trait out.
	// +optional
	Disable bool `json:"disable,omitempty"`
}

// ApplicationBindingStatus is what the controller last saw of a binding.
type ApplicationBindingStatus struct {
	duckv1.Status `json:",inline"`
	Delivery      `json:",inline"`

	// Members lists at most 100 of the objects made, the unready ones first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Members []Member `json:"members,omitempty"`
}
