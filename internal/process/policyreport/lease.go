// Package policyreport carries the version of the pod metadata policy from each replica to whoever waits for it.
//
//   - A replica keeps one Lease from when it starts until it stops, and names in it the version that it applies.
//   - A Lease's age is judged by the API server's clock alone, so no other needs to be right.
//   - Only expired Leases with this package's label are ever deleted by another replica.
package policyreport

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// Process is a kind of replica. It is also the name of the ServiceAccount that its pods run as.
type Process string

// The processes that apply the policy.
const (
	Controller Process = "trimtab-controller"
	Webhook    Process = "trimtab-webhook"
)

// ProcessLabel is on each replica's Lease, and holds its [Process].
const ProcessLabel = "trimtab.dev/podmeta-replica"

const (
	versionAnnotation = "trimtab.dev/podmeta-version"

	leaseDuration = 30 * time.Second
	renewEvery    = 10 * time.Second
)

// written is when the server last stored the Lease. Its renewTime would be by the replica's clock.
func written(lease *coordinationv1.Lease) time.Time {
	last := lease.CreationTimestamp.Time
	for _, entry := range lease.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	if len(lease.ManagedFields) == 0 && lease.Spec.RenewTime != nil {
		return lease.Spec.RenewTime.Time
	}
	return last
}

func expired(lease *coordinationv1.Lease, now time.Time) bool {
	duration := leaseDuration
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		duration = time.Duration(*seconds) * time.Second
	}
	return now.Sub(written(lease)) > duration
}
