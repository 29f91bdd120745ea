package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ApplicationDeployment governs how an Application or a binding reaches its desired revision.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tdeploy,categories=trimtab
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Stable",type=string,JSONPath=`.status.stable.revision`
// +kubebuilder:printcolumn:name="Candidate",type=string,JSONPath=`.status.candidate.revision`
// +kubebuilder:printcolumn:name="Updated",type=string,JSONPath=`.status.updated`
// +kubebuilder:printcolumn:name="Weight",type=integer,JSONPath=`.status.weight`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ApplicationDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says how.
	Spec ApplicationDeploymentSpec `json:"spec"`

	// Status is what the controller last saw.
	// +optional
	Status ApplicationDeploymentStatus `json:"status,omitzero"`
}

// ApplicationDeploymentList is a list of ApplicationDeployments.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ApplicationDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationDeployment `json:"items"`
}

// ApplicationDeploymentSpec says how a revision is reached, and never which one.
//
// +kubebuilder:validation:XValidation:rule="has(self.application) != has(self.binding)",message="set exactly one of application and binding"
// +kubebuilder:validation:XValidation:rule="has(self.application) == has(oldSelf.application) && (!has(self.application) || self.application == oldSelf.application) && has(self.binding) == has(oldSelf.binding) && (!has(self.binding) || self.binding == oldSelf.binding)",message="application and binding cannot be changed: create another ApplicationDeployment"
type ApplicationDeploymentSpec struct {
	// Application is the one governed, in the same namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Application string `json:"application,omitempty"`

	// Binding is the ApplicationBinding governed, in the same namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Binding string `json:"binding,omitempty"`

	// Waves move the clusters in batches, each once those before it are healthy. If clusters are left after the last
	// wave, its size is repeated, or they move together if it names targets. By default all move at once.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Waves []Wave `json:"waves,omitempty"`

	// Traffic runs both revisions side by side in each wave, and moves requests over in steps. By default a wave's
	// objects are updated in place.
	// +optional
	Traffic *Traffic `json:"traffic,omitempty"`

	// ProgressDeadline is how long one step may wait for health before the rollout is rolled back, for example 90s.
	// The default is 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`

	// Paused keeps the rollout at its step, stops the deadline and starts no new rollout. A rollback goes on.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Wave is a batch of clusters.
//
// +kubebuilder:validation:XValidation:rule="has(self.size) != has(self.targets)",message="set exactly one of size and targets"
type Wave struct {
	// Size is a number of clusters, or a percentage of all of them, rounded up. They are taken in order of name,
	// leaving out those that a later wave names.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 10000 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be a number from 1 to 10000, or a percentage from 1% to 100%"
	// +kubebuilder:validation:MaxLength=4
	Size *intstr.IntOrString `json:"size,omitempty"`

	// Targets names the clusters. Those that the Placement has not picked are skipped.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Targets []string `json:"targets,omitempty"`
}

// Traffic says how requests move to a new revision.
//
// +kubebuilder:validation:XValidation:rule="!has(self.route) || !has(self.existingRoute)",message="set at most one of route and existingRoute"
type Traffic struct {
	// Route is the name of an HTTPRoute that the components render. By default it is all of them.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Route string `json:"route,omitempty"`

	// ExistingRoute is the name of an HTTPRoute that is managed elsewhere, in the namespace that the components go to.
	// Only the backends of its rules that lead to a canary's Service are changed, and they are put back afterwards.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ExistingRoute string `json:"existingRoute,omitempty"`

	// Steps have rising weights. After the last, the new revision gets all requests.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:XValidation:rule="self.map(s, s.weight).isSorted() && self.all(a, self.exists_one(b, a.weight == b.weight))",message="each weight must be greater than the one before"
	Steps []TrafficStep `json:"steps"`
}

// TrafficStep is a share of the requests, and how long it lasts.
type TrafficStep struct {
	// Weight is the percentage of requests that the new revision gets.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Weight int32 `json:"weight"`

	// Hold is how long the step must stay healthy, for example 5m. Without it the step lasts until
	// `trimtab rollout resume`.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`
	Hold *metav1.Duration `json:"hold,omitempty"`
}

// Annotations of an ApplicationDeployment that steer it. Each names what it is meant for, so one that is late or left
// behind does nothing.
const (
	// ResumeAnnotation releases the traffic step whose status.step it holds.
	ResumeAnnotation = "trimtab.dev/resume"
	// AbortAnnotation rolls back the rollout whose status.attempt it holds.
	AbortAnnotation = "trimtab.dev/abort"
	// RetryAnnotation repeats the rolled-back rollout whose status.attempt it holds.
	RetryAnnotation = "trimtab.dev/retry"
)
