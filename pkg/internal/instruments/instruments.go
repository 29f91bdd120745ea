// Package instruments records the series that package metrics documents.
package instruments

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Scope is the instrumentation scope of every series.
const Scope = "github.com/trimtab-dev/trimtab"

// Result is how a reconcile ended.
type Result uint8

// The results, in the order of their names.
const (
	Success Result = iota
	Requeue
	Permanent
	Error
	Panic
)

var resultNames = [...]string{"success", "requeue", "permanent", "error", "panic"}

func (r Result) String() string { return resultNames[r] }

// Failed reports whether the reconcile went wrong.
func (r Result) Failed() bool { return r >= Permanent }

var seconds = metric.WithExplicitBucketBoundaries(.0001, .001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300)

// Set is the instruments of one process.
type Set struct {
	meter                                           metric.Meter
	reconciles, panics, requests, expired, hotLoops metric.Int64Counter
	duration, wait                                  metric.Float64Histogram
	depth, active                                   metric.Int64ObservableGauge

	mu            sync.RWMutex
	requestLabels map[request][]metric.AddOption
}

type request struct {
	controller, verb string
	code             int
}

// New registers the instruments.
func New(provider metric.MeterProvider) (*Set, error) {
	meter := provider.Meter(Scope)
	var errs []error
	counter := func(name, help string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(help))
		errs = append(errs, err)
		return c
	}
	histogram := func(name, help string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithDescription(help), metric.WithUnit("s"), seconds)
		errs = append(errs, err)
		return h
	}
	gauge := func(name, help string) metric.Int64ObservableGauge {
		g, err := meter.Int64ObservableGauge(name, metric.WithDescription(help))
		errs = append(errs, err)
		return g
	}
	s := &Set{
		meter:         meter,
		reconciles:    counter("trimtab.reconcile", "Reconciles, by how they ended."),
		panics:        counter("trimtab.reconcile.panics", "Reconciles that panicked."),
		requests:      counter("trimtab.api.requests", "Requests to API servers."),
		expired:       counter("trimtab.cache.wait.expired", "Times that a cache did not catch up in time, and work went on."),
		hotLoops:      counter("trimtab.hot.loops", "Times that a key was found rewriting one object over and over."),
		duration:      histogram("trimtab.reconcile.duration", "How long reconciles took."),
		wait:          histogram("trimtab.queue.wait", "How long keys waited in the queue."),
		depth:         gauge("trimtab.queue.depth", "Keys that are queued and wait for a worker."),
		active:        gauge("trimtab.active.workers", "Reconciles that are running."),
		requestLabels: map[request][]metric.AddOption{},
	}
	return s, errors.Join(errs...)
}

// Request counts one API request. A code of 0 means that no reply came.
func (s *Set) Request(controller, verb string, code int) {
	r := request{controller, verb, code}
	s.mu.RLock()
	labels, ok := s.requestLabels[r]
	s.mu.RUnlock()
	if !ok {
		text := "error"
		if code != 0 {
			text = strconv.Itoa(code)
		}
		labels = []metric.AddOption{labelled(controller, attribute.String("verb", verb), attribute.String("code", text))}
		s.mu.Lock()
		s.requestLabels[r] = labels
		s.mu.Unlock()
	}
	s.requests.Add(context.Background(), 1, labels...)
}

func labelled(controller string, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(more, attribute.String("controller", controller))...))
}

// Controller records for one controller. Its label sets are built once, so that recording allocates nothing.
type Controller struct {
	set      *Set
	add      []metric.AddOption
	record   []metric.RecordOption
	byResult [len(resultNames)][]metric.AddOption
	gauges   metric.Registration
}

// For starts a controller's counters at zero, so that a rate over them sees the first failure. load feeds its gauges.
func (s *Set) For(controller string, load func() (depth, active int)) (*Controller, error) {
	ctx, labels := context.Background(), labelled(controller)
	c := &Controller{set: s, add: []metric.AddOption{labels}, record: []metric.RecordOption{labels}}
	for result, name := range resultNames {
		c.byResult[result] = []metric.AddOption{labelled(controller, attribute.String("result", name))}
		s.reconciles.Add(ctx, 0, c.byResult[result]...)
	}
	for _, counter := range []metric.Int64Counter{s.panics, s.expired, s.hotLoops} {
		counter.Add(ctx, 0, labels)
	}
	var err error
	c.gauges, err = s.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		depth, active := load()
		o.ObserveInt64(s.depth, int64(depth), labels)
		o.ObserveInt64(s.active, int64(active), labels)
		return nil
	}, s.depth, s.active)
	return c, err
}

// Reconciled records one reconcile.
func (c *Controller) Reconciled(result Result, waited, took time.Duration) {
	ctx := context.Background()
	c.set.reconciles.Add(ctx, 1, c.byResult[result]...)
	c.set.duration.Record(ctx, took.Seconds(), c.record...)
	c.set.wait.Record(ctx, waited.Seconds(), c.record...)
	if result == Panic {
		c.set.panics.Add(ctx, 1, c.add...)
	}
}

// WaitExpired counts a wait for the caches that ran out.
func (c *Controller) WaitExpired() { c.set.expired.Add(context.Background(), 1, c.add...) }

// HotLoop counts a key that keeps rewriting one object.
func (c *Controller) HotLoop() { c.set.hotLoops.Add(context.Background(), 1, c.add...) }

// Close ends the controller's gauges.
func (c *Controller) Close() { _ = c.gauges.Unregister() }
