package metrics

import (
	"context"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
)

const (
	// ReconcileTotal counts reconciles by result: success, error, permanent, requeue or panic.
	ReconcileTotal = "trimtab_reconcile_total"
	// ReconcileDuration is a histogram of how long reconciles take, the status write included.
	ReconcileDuration = "trimtab_reconcile_duration_seconds"
	// ReconcilePanics counts reconciles that panicked.
	ReconcilePanics = "trimtab_reconcile_panics_total"
	// QueueDepth is the number of keys that are queued and wait for a worker.
	QueueDepth = "trimtab_queue_depth"
	// QueueWait is a histogram of the time from a key being queued until it is reconciled.
	QueueWait = "trimtab_queue_wait_seconds"
	// ActiveWorkers is the number of reconciles that are running.
	ActiveWorkers = "trimtab_active_workers"
	// APIRequests counts requests by verb and code. The code is "error" when no reply came, and the controller is
	// "shared" for informers and Leases.
	APIRequests = "trimtab_api_requests_total"
	// CacheWaitExpired counts the times that work went on although a cache had not caught up.
	CacheWaitExpired = "trimtab_cache_wait_expired_total"
	// HotLoops counts the times that a key was found rewriting one object over and over.
	HotLoops = "trimtab_hot_loops_total"
	// ChildrenContested counts, by kind, the times that a child became contested by another writer.
	ChildrenContested = "trimtab_children_contested_total"
	// Ready is 1 once a controller or admission handler can work, and 0 while it starts or is blocked.
	Ready = "trimtab_ready"
	// LeaderShare is the part of a controller's buckets that a replica leads. Over all replicas it adds up to 1.
	LeaderShare = "trimtab_leader_share"
	// AdmissionRequests counts a handler's requests by result: allowed, mutated, denied, error, timeout, panic, unready
	// or malformed.
	AdmissionRequests = "trimtab_admission_requests_total"
	// AdmissionDuration is a histogram of how long a handler takes to answer.
	AdmissionDuration = "trimtab_admission_duration_seconds"
)

// Meter returns a meter whose instruments are exported with the framework's own. Call it in a constructor. With any
// other context it records nothing.
func Meter(ctx context.Context) metric.Meter {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return noop.Meter{}
	}
	return scope.Host.MeterProvider.Meter(scope.Name)
}
