package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	duckv1 "knative.dev/pkg/apis/duck/v1"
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
type Traffic struct {
	// Route is the name of an HTTPRoute that the components render. By default it is all of them.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Route string `json:"route,omitempty"`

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

// ApplicationDeploymentStatus is how far the rollout has come. It is the rollout's whole state.
type ApplicationDeploymentStatus struct {
	duckv1.Status `json:",inline"`

	// Phase sums up the rollout. It is empty while nothing is governed.
	// +optional
	Phase RolloutPhase `json:"phase,omitempty"`

	// OwnerUID is that of the Application or binding that the rest is about.
	// +optional
	OwnerUID types.UID `json:"ownerUID,omitempty"`

	// Stable is what runs wherever Clusters does not say otherwise.
	// +optional
	Stable Snapshot `json:"stable,omitzero"`

	// Candidate is what is being rolled out, or was rolled back.
	// +optional
	Candidate Snapshot `json:"candidate,omitzero"`

	// Attempt identifies this rollout of Candidate.
	// +optional
	Attempt string `json:"attempt,omitempty"`

	// Sequence rises whenever what the clusters should run changes.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`

	// Step identifies the traffic step that is being held.
	// +optional
	Step string `json:"step,omitempty"`

	// Route is spec.traffic.route as it was when the present wave began.
	// +optional
	Route string `json:"route,omitempty"`

	// Clusters are those that have left Stable, in the order in which they did.
	// +optional
	// +listType=atomic
	Clusters []ClusterRollout `json:"clusters,omitempty"`

	// Updated counts the clusters that have been given only the newest revision, over all of them, for example "1/3".
	// +optional
	Updated string `json:"updated,omitempty"`

	// Weight is the percentage of requests that canaries are given in the present wave.
	// +optional
	Weight *int32 `json:"weight,omitempty"`

	// HealthySince is when the present traffic step last became healthy.
	// +optional
	HealthySince *metav1.Time `json:"healthySince,omitempty"`

	// WaitingSince is when the deadline last began to run. It is absent while the deadline stands still.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`

	// WaitedSeconds is how much of the deadline the present step had used before that.
	// +optional
	WaitedSeconds int64 `json:"waitedSeconds,omitempty"`

	// Rollback says why Candidate was given up.
	// +optional
	Rollback *Rollback `json:"rollback,omitempty"`
}

// Rollback is why a candidate was given up.
type Rollback struct {
	// Reason is DeadlineExceeded, Aborted, Superseded or Deleted.
	Reason string `json:"reason"`

	// Message gives the details.
	Message string `json:"message"`
}

// RolloutPhase sums up a rollout.
//
// +kubebuilder:validation:Enum=Pending;Progressing;Waiting;Paused;RollingBack;RolledBack;Complete
type RolloutPhase string

// The phases of a rollout.
const (
	// RolloutPending has no stable revision yet.
	RolloutPending RolloutPhase = "Pending"
	// RolloutProgressing waits for health, or holds a step for its time.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutWaiting holds a step until it is resumed.
	RolloutWaiting RolloutPhase = "Waiting"
	// RolloutPaused is stopped by spec.paused.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutRollingBack is on its way back to the stable revision.
	RolloutRollingBack RolloutPhase = "RollingBack"
	// RolloutRolledBack stays at the stable revision until another is desired, or it is retried.
	RolloutRolledBack RolloutPhase = "RolledBack"
	// RolloutComplete has the desired revision as the stable one.
	RolloutComplete RolloutPhase = "Complete"
)

// ClusterRollout is what one cluster should run.
type ClusterRollout struct {
	// Name is a Target's, or "local".
	Name string `json:"name"`

	// Wave counts from 1.
	Wave int32 `json:"wave"`

	// Stage says which revisions run, and under which names.
	Stage RolloutStage `json:"stage"`

	// Weight is the percentage of requests that the canary gets.
	// +optional
	Weight int32 `json:"weight,omitempty"`
}

// RolloutStage is how far one cluster has come.
//
// +kubebuilder:validation:Enum=Canary;Promoting;Returning;Updated;Restoring;Draining
type RolloutStage string

// The stages of a cluster. The primary is the objects under their own names, and the canary is the candidate's copies.
const (
	// StageCanary has a stable primary, and a canary that gets its weight.
	StageCanary RolloutStage = "Canary"
	// StagePromoting gives the primary the candidate while the canary gets all requests.
	StagePromoting RolloutStage = "Promoting"
	// StageReturning sends all requests to the promoted primary, so that the canary can go.
	StageReturning RolloutStage = "Returning"
	// StageUpdated runs the candidate alone.
	StageUpdated RolloutStage = "Updated"
	// StageRestoring makes the primary stable again while the canary gets all requests.
	StageRestoring RolloutStage = "Restoring"
	// StageDraining sends all requests to the stable primary, so that the canary can go.
	StageDraining RolloutStage = "Draining"
)
