package podmeta

import (
	"cmp"
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/trimtab-dev/trimtab/pkg/metrics"
	"github.com/trimtab-dev/trimtab/pkg/podmeta"
)

// counters are labelled only with names from the policy, never with anything from a pod.
type counters struct {
	controller                          attribute.KeyValue
	conflicts, legacy, withheld, filled metric.Int64Counter
}

func newCounters(ctx context.Context, name string, policy *livePolicy) (*counters, error) {
	meter := metrics.Meter(ctx)
	var errs []error
	counter := func(name, help string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(help))
		errs = append(errs, err)
		return c
	}
	c := &counters{
		controller: attribute.String("controller", name),
		conflicts:  counter("trimtab.podmeta.conflicts", "Conflicts between the sources of a pod's value."),
		legacy:     counter("trimtab.podmeta.legacy.labels", "Values that came from a legacy label."),
		withheld:   counter("trimtab.podmeta.withheld", "Missing keys that could not safely be filled in."),
		filled:     counter("trimtab.podmeta.filled", "Pods whose metadata was filled in."),
	}
	_, err := meter.Int64ObservableGauge("trimtab.podmeta.policy.info",
		metric.WithDescription("The version of the policy that this replica applies."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(1, metric.WithAttributes(c.controller, attribute.String("version", cmp.Or(policy.applied(), "none"))))
			return nil
		}))
	return c, errors.Join(append(errs, err)...)
}

func (c *counters) add(ctx context.Context, counter metric.Int64Counter, labels ...attribute.KeyValue) {
	counter.Add(ctx, 1, metric.WithAttributes(append(labels, c.controller)...))
}

func (c *counters) addConflict(ctx context.Context, v podmeta.Value) {
	c.add(ctx, c.conflicts, attribute.String("rule", v.Rule))
}

func (c *counters) addLegacy(ctx context.Context, v podmeta.Value) {
	c.add(ctx, c.legacy, attribute.String("rule", v.Rule), attribute.String("label", v.Source.Key))
}

func (c *counters) addWithheld(ctx context.Context, w podmeta.Withheld) {
	c.add(ctx, c.withheld, attribute.String("rule", w.Rule), attribute.String("reason", string(w.Reason)))
}
