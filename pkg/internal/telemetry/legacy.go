package telemetry

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"go.opencensus.io/stats"
	"go.opencensus.io/stats/view"
	"go.opencensus.io/tag"
)

var (
	reconcilerTag = tag.MustNewKey("reconciler")
	successTag    = tag.MustNewKey("success")
	namespaceTag  = tag.MustNewKey("namespace_name")
)

// Legacy records the series that Knative controllers had under OpenCensus: COMPONENT_reconcile_count,
// COMPONENT_reconcile_latency and COMPONENT_work_queue_depth. It is safe for concurrent use.
type Legacy struct {
	count, latency, depth *stats.Int64Measure

	mu    sync.RWMutex
	meter view.Meter // nil once closed: recording to a stopped meter would block
}

// NewLegacy starts the series. They appear in every [Telemetry] of the process until Close.
func NewLegacy(component string) (*Legacy, error) {
	l := &Legacy{
		count:   stats.Int64(component+"_reconcile_count", "Reconciles finished", stats.UnitDimensionless),
		latency: stats.Int64(component+"_reconcile_latency", "Milliseconds that a reconcile took", stats.UnitMilliseconds),
		depth:   stats.Int64(component+"_work_queue_depth", "Keys waiting in the queue", stats.UnitDimensionless),
		meter:   view.NewMeter(),
	}
	l.meter.Start()
	outcome := func() []tag.Key { return []tag.Key{reconcilerTag, successTag, namespaceTag} }
	if err := l.meter.Register(
		&view.View{Measure: l.count, TagKeys: outcome(), Aggregation: view.Count()},
		&view.View{Measure: l.latency, TagKeys: outcome(), Aggregation: view.Distribution(10, 100, 1000, 10000, 30000, 60000)},
		&view.View{Measure: l.depth, TagKeys: []tag.Key{reconcilerTag}, Aggregation: view.LastValue()},
	); err != nil {
		l.Close()
		return nil, fmt.Errorf("registering the legacy metrics of %q: %w", component, err)
	}
	return l, nil
}

// Reconciled records one reconcile of an object in the namespace.
func (l *Legacy) Reconciled(controller, namespace string, success bool, d time.Duration) {
	l.record(stats.WithTags(
		tag.Insert(reconcilerTag, controller), tag.Insert(successTag, strconv.FormatBool(success)), tag.Insert(namespaceTag, namespace),
	), l.count.M(1), l.latency.M(d.Milliseconds()))
}

// QueueDepth records how many keys are waiting.
func (l *Legacy) QueueDepth(controller string, n int) {
	l.record(stats.WithTags(tag.Insert(reconcilerTag, controller)), l.depth.M(int64(n)))
}

func (l *Legacy) record(tags stats.Options, measurements ...stats.Measurement) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.meter != nil {
		// This fails only for a tag that is not printable ASCII, which no Kubernetes name is.
		_ = stats.RecordWithOptions(context.Background(), stats.WithRecorder(l.meter), tags, stats.WithMeasurements(measurements...))
	}
}

// Close removes the series, so call it after [Telemetry.Shutdown]. Later records are dropped.
func (l *Legacy) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.meter != nil {
		l.meter.Stop()
		l.meter = nil
	}
}
