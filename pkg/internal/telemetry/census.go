package telemetry

import (
	"context"
	"strings"
	"unicode"

	census "go.opencensus.io/metric/metricdata"
	"go.opencensus.io/metric/metricproducer"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// censusProducer presents everything recorded through OpenCensus as OpenTelemetry data, under the names and labels
// that OpenCensus's Prometheus exporter gave it. Like that exporter, it leaves out summaries and gauge distributions.
type censusProducer struct{}

func (censusProducer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	var metrics []metricdata.Metrics
	for _, producer := range metricproducer.GlobalManager().GetAll() {
		for _, m := range producer.Read() {
			if data := aggregation(m); data != nil {
				d := m.Descriptor
				metrics = append(metrics, metricdata.Metrics{Name: censusName(d.Name), Description: d.Description, Unit: string(d.Unit), Data: data})
			}
		}
	}
	if len(metrics) == 0 {
		return nil, nil
	}
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: "go.opencensus.io"}, Metrics: metrics}}, nil
}

func aggregation(m *census.Metric) metricdata.Aggregation {
	switch m.Descriptor.Type {
	case census.TypeCumulativeInt64:
		return sum[int64](m)
	case census.TypeCumulativeFloat64:
		return sum[float64](m)
	case census.TypeGaugeInt64:
		return metricdata.Gauge[int64]{DataPoints: numbers[int64](m)}
	case census.TypeGaugeFloat64:
		return metricdata.Gauge[float64]{DataPoints: numbers[float64](m)}
	case census.TypeCumulativeDistribution:
		return histogram(m)
	default:
		return nil
	}
}

func sum[N int64 | float64](m *census.Metric) metricdata.Sum[N] {
	return metricdata.Sum[N]{DataPoints: numbers[N](m), Temporality: metricdata.CumulativeTemporality, IsMonotonic: true}
}

func numbers[N int64 | float64](m *census.Metric) []metricdata.DataPoint[N] {
	var points []metricdata.DataPoint[N]
	for _, series := range m.TimeSeries {
		for _, point := range series.Points {
			if value, ok := point.Value.(N); ok {
				points = append(points, metricdata.DataPoint[N]{
					Attributes: labels(m, series), StartTime: series.StartTime, Time: point.Time, Value: value,
				})
			}
		}
	}
	return points
}

func histogram(m *census.Metric) metricdata.Histogram[float64] {
	h := metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality}
	for _, series := range m.TimeSeries {
		for _, point := range series.Points {
			d, ok := point.Value.(*census.Distribution)
			if !ok || d.BucketOptions == nil || len(d.Buckets) != len(d.BucketOptions.Bounds)+1 {
				continue
			}
			counts := make([]uint64, len(d.Buckets))
			for i, bucket := range d.Buckets {
				counts[i] = uint64(bucket.Count)
			}
			h.DataPoints = append(h.DataPoints, metricdata.HistogramDataPoint[float64]{
				Attributes: labels(m, series), StartTime: series.StartTime, Time: point.Time,
				Count: uint64(d.Count), Sum: d.Sum, Bounds: d.BucketOptions.Bounds, BucketCounts: counts,
			})
		}
	}
	return h
}

func labels(m *census.Metric, series *census.TimeSeries) attribute.Set {
	var pairs []attribute.KeyValue
	if m.Resource != nil {
		for key, value := range m.Resource.Labels {
			pairs = append(pairs, attribute.String(censusName(key), value))
		}
	}
	for i, key := range m.Descriptor.LabelKeys {
		if i < len(series.LabelValues) {
			pairs = append(pairs, attribute.String(censusName(key.Key), series.LabelValues[i].Value))
		}
	}
	return attribute.NewSet(pairs...)
}

// censusName spells a view or tag name as OpenCensus did for Prometheus: its first 100 bytes, with an underscore for
// anything but a letter or digit, and "key" before a name that does not begin with a letter.
func censusName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, name[:min(len(name), 100)])
	switch {
	case strings.HasPrefix(name, "_"):
		return "key" + name
	case strings.IndexFunc(name, unicode.IsDigit) == 0:
		return "key_" + name
	default:
		return name
	}
}
