package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	duckv1 "knative.dev/pkg/apis/duck/v1"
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

	// ExistingRoute is spec.traffic.existingRoute as it was then.
	// +optional
	ExistingRoute string `json:"existingRoute,omitempty"`

	// Borrowed are the existing routes that may name a canary. Each is listed until it has been put back.
	// +optional
	// +listType=atomic
	Borrowed []BorrowedRoute `json:"borrowed,omitempty"`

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

// BorrowedRoute is an HTTPRoute that is managed elsewhere.
type BorrowedRoute struct {
	// Cluster is a Target's name, or "local".
	Cluster string `json:"cluster"`

	// Namespace is the route's.
	Namespace string `json:"namespace"`

	// Name is the route's.
	Name string `json:"name"`

	// ServiceAccountName is who writes it in this cluster, even once the Application has gone.
	ServiceAccountName string `json:"serviceAccountName"`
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
