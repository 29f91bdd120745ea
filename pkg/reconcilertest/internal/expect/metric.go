package expect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/trace"
)

// Meters collects the metrics of a run.
type Meters struct {
	Provider metric.MeterProvider
	reader   *sdkmetric.ManualReader

	mu sync.Mutex
	// stems holds those of all instruments. A collection leaves out the ones that have recorded nothing.
	stems map[string]bool
}

// NewMeters returns meters that have recorded nothing.
func NewMeters() *Meters {
	m := &Meters{reader: sdkmetric.NewManualReader(), stems: map[string]bool{}}
	m.Provider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(m.reader), sdkmetric.WithView(m.note))
	return m
}

// note is a view that changes nothing.
func (m *Meters) note(i sdkmetric.Instrument) (sdkmetric.Stream, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stems[stem(i.Name)] = true
	return sdkmetric.Stream{}, false
}

// series is one labelled value of a metric.
type series struct {
	labels attribute.Set
	value  float64
}

// Check compares the sum of the series that have a name and labels.
func (m *Meters) Check(ctx context.Context, name string, want float64, labels []string) error {
	var collected metricdata.ResourceMetrics
	if err := m.reader.Collect(ctx, &collected); err != nil {
		return fmt.Errorf("collecting metrics: %w", err)
	}
	var seen []string
	got := 0.0
	for _, scope := range collected.ScopeMetrics {
		for _, one := range scope.Metrics {
			if stem(one.Name) != stem(name) {
				continue
			}
			for _, s := range seriesOf(one.Data) {
				has := strings.Split(s.labels.Encoded(attribute.DefaultEncoder()), ",")
				if seen = append(seen, fmt.Sprint(has, " ", s.value)); !slices.ContainsFunc(labels, func(l string) bool { return !slices.Contains(has, l) }) {
					got += s.value
				}
			}
		}
	}
	m.mu.Lock()
	names := slices.Sorted(maps.Keys(m.stems))
	m.mu.Unlock()
	slices.Sort(seen)
	switch {
	case !slices.Contains(names, stem(name)):
		return fmt.Errorf("no instrument has the name %s; there are: %s", name, strings.Join(names, ", "))
	case got == want:
		return nil
	case len(seen) == 0:
		return fmt.Errorf("nothing was recorded for the metric %s, want %v", name, want)
	}
	return fmt.Errorf("the metric %s%v is %v, want %v; its series are:\n%s", name, labels, got, want, trace.Indent(seen...))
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
