package webhook

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// result is how a request ended.
type result string

const (
	resultAllowed   result = "allowed"
	resultMutated   result = "mutated"
	resultDenied    result = "denied"
	resultError     result = "error"
	resultTimeout   result = "timeout"
	resultPanic     result = "panic"
	resultUnready   result = "unready"
	resultMalformed result = "malformed"
	resultConverted result = "converted"
)

var (
	admissionResults  = []result{resultAllowed, resultMutated, resultDenied, resultError, resultTimeout, resultPanic, resultUnready, resultMalformed}
	conversionResults = []result{resultConverted, resultError, resultPanic}
)

type instruments struct {
	requests metric.Int64Counter
	duration metric.Float64Histogram
}

func newInstruments(provider metric.MeterProvider) (instruments, error) {
	meter := provider.Meter("github.com/trimtab-dev/trimtab/pkg/admission")
	requests, requestsErr := meter.Int64Counter("trimtab.admission.requests",
		metric.WithDescription("Admission requests, by handler and result."))
	duration, durationErr := meter.Float64Histogram("trimtab.admission.duration",
		metric.WithDescription("Time taken to answer an admission request."),
		metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30))
	return instruments{requests, duration}, errors.Join(requestsErr, durationErr)
}

// zero starts a handler's counters, so that a rate over them sees the first failure.
func (i instruments) zero(hook string, results []result) {
	for _, r := range results {
		i.requests.Add(context.Background(), 0, metric.WithAttributes(attribute.String("controller", hook), attribute.String("result", string(r))))
	}
}

func (i instruments) record(ctx context.Context, hook string, r result, took time.Duration) {
	handler := attribute.String("controller", hook)
	i.requests.Add(ctx, 1, metric.WithAttributes(handler, attribute.String("result", string(r))))
	i.duration.Record(ctx, took.Seconds(), metric.WithAttributes(handler))
}
