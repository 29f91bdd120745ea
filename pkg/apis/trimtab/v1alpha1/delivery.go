package v1alpha1

// LocalCluster names the cluster that the controller runs against. A Target of that name is refused.
const LocalCluster = "local"

// Snapshot names a stored, immutable copy of all that an Application or a binding is rendered from.
type Snapshot struct {
	// Name is that of the StoredRevision that holds it.
	Name string `json:"name"`

	// Revision is the Application's revision that it was made from. An Application's own snapshots are its revisions.
	Revision string `json:"revision"`
}

// Delivery is how far the components of an Application or a binding have come.
type Delivery struct {
	// Desired is what the spec asks for. An ApplicationDeployment may hold it back.
	// +optional
	Desired Snapshot `json:"desired,omitzero"`

	// CurrentRevision is the last revision that was applied in full in every cluster.
	// +optional
	CurrentRevision string `json:"currentRevision,omitempty"`

	// CurrentSnapshot is the snapshot of that revision.
	// +optional
	CurrentSnapshot string `json:"currentSnapshot,omitempty"`

	// ObservedPlan identifies the step of an ApplicationDeployment that Clusters reports on.
	// +optional
	ObservedPlan string `json:"observedPlan,omitempty"`

	// RolledBack is set while Desired is a snapshot that an ApplicationDeployment rolled back. It keeps that snapshot
	// from being deployed when the ApplicationDeployment is deleted.
	// +optional
	RolledBack *RolledBack `json:"rolledBack,omitempty"`

	// Clusters has an entry for each cluster that the components go to, sorted by name.
	// +optional
	// +listType=atomic
	Clusters []ClusterDelivery `json:"clusters,omitempty"`
}

// RolledBack is the outcome of a failed or aborted rollout.
type RolledBack struct {
	// Candidate is what was rolled back.
	Candidate Snapshot `json:"candidate"`

	// Stable is what runs in its place.
	Stable Snapshot `json:"stable"`
}

// ClusterDelivery is the state of the components in one cluster.
type ClusterDelivery struct {
	// Name is a Target's, or "local".
	Name string `json:"name"`

	// Snapshot is what the cluster is being given.
	// +optional
	Snapshot Snapshot `json:"snapshot,omitzero"`

	// Canary is what runs beside it during traffic steps.
	// +optional
	Canary Snapshot `json:"canary,omitzero"`

	// Status is Ready once all of that is applied and healthy.
	Status MemberStatus `json:"status"`

	// Message gives the reason for the status.
	// +optional
	Message string `json:"message,omitempty"`

	// Routed is set once every HTTPRoute is applied, and accepted by the gateways that report on it.
	// +optional
	Routed bool `json:"routed,omitempty"`

	// FinishedJobs are the Jobs with a TTL that have run, and are not created again when it removes them.
	// +optional
	// +listType=atomic
	FinishedJobs []FinishedJob `json:"finishedJobs,omitempty"`

	// Components come each after those that it depends on. All clusters together list at most 256, and past that the
	// unready ones first.
	// +optional
	// +listType=atomic
	Components []ComponentStatus `json:"components,omitempty"`
}

// ComponentStatus is the health of one component in one cluster.
type ComponentStatus struct {
	// Name is the component's.
	Name string `json:"name"`

	// Canary is set on the copy that runs beside the component during traffic steps.
	// +optional
	Canary bool `json:"canary,omitempty"`

	// Status is the verdict of the definitions' health policies, or else of kstatus.
	Status MemberStatus `json:"status"`

	// Message is the definitions' customStatus, or the reason for the status.
	// +optional
	Message string `json:"message,omitempty"`
}

// FinishedJob is the outcome of a Job.
type FinishedJob struct {
	// Digest stands for its namespace, name and spec.
	Digest string `json:"digest"`

	// Failed is set unless it completed.
	// +optional
	Failed bool `json:"failed,omitempty"`
}
