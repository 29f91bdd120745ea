package reconcilertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// series is one labelled value of a metric.
type series struct {
	labels attribute.Set
	value  float64
}

// noteInstrument is a view that changes nothing. A collection leaves out the instruments that have recorded nothing.
func (r *run) noteInstrument(i sdkmetric.Instrument) (sdkmetric.Stream, bool) {
	r.journal.update(func() { r.instruments[stem(i.Name)] = true })
	return sdkmetric.Stream{}, false
}

func (r *run) metric(name string, want float64, labels []string) error {
	var collected metricdata.ResourceMetrics
	if err := r.metrics.Collect(r.ctx, &collected); err != nil {
		return fmt.Errorf("collecting metrics: %w", err)
	}
	var names, seen []string
	got := 0.0
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if stem(m.Name) != stem(name) {
				continue
			}
			for _, s := range seriesOf(m.Data) {
				has := strings.Split(s.labels.Encoded(attribute.DefaultEncoder()), ",")
				if seen = append(seen, fmt.Sprint(has, " ", s.value)); !slices.ContainsFunc(labels, func(l string) bool { return !slices.Contains(has, l) }) {
					got += s.value
				}
			}
		}
	}
	r.journal.update(func() { names = slices.Sorted(maps.Keys(r.instruments)) })
	slices.Sort(seen)
	switch {
	case !slices.Contains(names, stem(name)):
		return fmt.Errorf("no instrument has the name %s; there are: %s", name, strings.Join(names, ", "))
	case got == want:
		return nil
	case len(seen) == 0:
		return fmt.Errorf("nothing was recorded for the metric %s, want %v", name, want)
	}
	return fmt.Errorf("the metric %s%v is %v, want %v; its series are:\n%s", name, labels, got, want, indent(strings.Join(seen, "\n")))
}

// stem is what an instrument's name and its Prometheus name have in common.
func stem(name string) string {
	name = strings.NewReplacer(".", "_", "-", "_", "/", "_").Replace(name)
	for _, suffix := range []string{"_count", "_total", "_seconds", "_milliseconds", "_bytes", "_ratio"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

func seriesOf(data metricdata.Aggregation) []series {
	return append(numbersOf[int64](data), numbersOf[float64](data)...)
}

func numbersOf[N int64 | float64](data metricdata.Aggregation) (all []series) {
	var points []metricdata.DataPoint[N]
	switch data := data.(type) {
	case metricdata.Sum[N]:
		points = data.DataPoints
	case metricdata.Gauge[N]:
		points = data.DataPoints
	case metricdata.Histogram[N]:
		for _, p := range data.DataPoints {
			all = append(all, series{p.Attributes, float64(p.Count)})
		}
	}
	for _, p := range points {
		all = append(all, series{p.Attributes, float64(p.Value)})
	}
	return all
}
