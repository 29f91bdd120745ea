package instruments

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// Standing is whether a controller or an admission handler can work in this replica.
type Standing struct {
	Name  string
	Ready bool
	// Share is the part of the buckets that the replica leads, and nil for a handler.
	Share *float64
}

// ObserveStandings calls read at each collection.
func ObserveStandings(provider metric.MeterProvider, read func() []Standing) error {
	meter := provider.Meter(Scope)
	ready, readyErr := meter.Int64ObservableGauge("trimtab.ready",
		metric.WithDescription("1 once a controller or admission handler can work, and 0 while it starts or is blocked."))
	share, shareErr := meter.Float64ObservableGauge("trimtab.leader.share",
		metric.WithDescription("The part of a controller's buckets that this replica leads, from 0 to 1."))
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, s := range read() {
			var value int64
			if s.Ready {
				value = 1
			}
			o.ObserveInt64(ready, value, labelled(s.Name))
			if s.Share != nil {
				o.ObserveFloat64(share, *s.Share, labelled(s.Name))
			}
		}
		return nil
	}, ready, share)
	return errors.Join(readyErr, shareErr, err)
}
