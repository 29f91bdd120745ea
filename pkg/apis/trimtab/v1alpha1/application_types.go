package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// Application groups the objects that belong together and reports their
// health: those that its components make, and those that it selects. The
// objects it selects are never written to, owned or deleted.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tapp,categories=trimtab
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.descriptor.type`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.descriptor.version`
// +kubebuilder:printcolumn:name="Members",type=string,JSONPath=`.status.componentsReady`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Suspended",type=boolean,priority=1,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what belongs to the Application.
	// +optional
	Spec ApplicationSpec `json:"spec,omitzero"`

	// Status is what the controller last saw.
	// +optional
	Status ApplicationStatus `json:"status,omitzero"`
}

// ApplicationSpec says what belongs to an Application.
type ApplicationSpec struct {
	// Descriptor tells people what the Application is.
	// +optional
	Descriptor Descriptor `json:"descriptor,omitzero"`

	// ServiceAccountName is the ServiceAccount, in the Application's namespace,
	// that writes its components and those of its bindings. Its permissions also decide
	// what the Application may see outside that namespace. The default is "default".
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// Selector picks the members by label. A missing or empty one picks nothing.
	// +optional
	Selector *Selector `json:"selector,omitempty"`

	// Kinds narrows the members to these kinds. By default any kind that the
	// cluster serves can be a member.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Kinds []GroupKind `json:"kinds,omitempty"`

	// Namespaces are further namespaces to select from, besides the Application's own.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespaces []string `json:"namespaces,omitempty"`

	// ClusterScoped selects cluster-scoped objects too.
	// +optional
	ClusterScoped bool `json:"clusterScoped,omitempty"`

	// Components are what the Application makes, each from a definition.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Components []Component `json:"components,omitempty"`

	// BindingsOnly makes the components run only where an ApplicationBinding puts them.
	// +optional
	BindingsOnly bool `json:"bindingsOnly,omitempty"`

	// Suspend stops all writes to the objects of the Application and of its bindings. Health is still reported. It is
	// not part of a revision.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// RevisionHistoryLimit is how many revisions are kept, besides those in use. The default is 10.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	RevisionHistoryLimit int32 `json:"revisionHistoryLimit,omitempty"`
}

// GroupKind names a kind in any version.
type GroupKind struct {
	// Group is the API group, without a version. Leave it out for the core group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$`
	Group string `json:"group,omitempty"`

	// Kind is spelled as in a manifest, for example Deployment.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$`
	Kind string `json:"kind"`
}

// ApplicationStatus is what the controller last saw of an Application.
type ApplicationStatus struct {
	duckv1.Status `json:",inline"`
	Delivery      `json:",inline"`

	// LatestRevision holds the present spec and its definitions.
	// +optional
	LatestRevision string `json:"latestRevision,omitempty"`

	// ComponentsReady is readyMemberCount over memberCount, for example "3/4".
	// +optional
	ComponentsReady string `json:"componentsReady,omitempty"`

	// MemberCount counts every member, listed or not.
	// +optional
	MemberCount int32 `json:"memberCount"`

	// ReadyMemberCount counts every ready member, listed or not.
	// +optional
	ReadyMemberCount int32 `json:"readyMemberCount"`

	// Members lists at most 100 members, the unready ones first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Members []Member `json:"members,omitempty"`
}

// Member is one object of an Application, with its health.
type Member struct {
	// Group is empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is the object's kind.
	Kind string `json:"kind"`

	// Namespace is empty for a cluster-scoped object.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the object's name.
	Name string `json:"name"`

	// Component is the one that made the object. It is empty for an object that was selected.
	// +optional
	Component string `json:"component,omitempty"`

	// Canary is true for an object of the component's canary, during a rollout.
	// +optional
	Canary bool `json:"canary,omitempty"`

	// Cluster is the Target that the object is in. It is empty for this cluster.
	// +optional
	Cluster string `json:"cluster,omitempty"`

	// Status is Ready, InProgress, Failed, Terminating or Unknown.
	Status MemberStatus `json:"status"`

	// Message gives the reason for the status.
	// +optional
	Message string `json:"message,omitempty"`
}

// MemberStatus is the health of a member.
//
// +kubebuilder:validation:Enum=Ready;InProgress;Failed;Terminating;Unknown
type MemberStatus string

// The health of a member. Only MemberReady counts as ready.
const (
	MemberReady       MemberStatus = "Ready"
	MemberInProgress  MemberStatus = "InProgress"
	MemberFailed      MemberStatus = "Failed"
	MemberTerminating MemberStatus = "Terminating"
	MemberUnknown     MemberStatus = "Unknown"
)

// ApplicationList is a list of Applications.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Application `json:"items"`
}
