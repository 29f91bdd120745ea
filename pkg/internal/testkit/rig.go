// Package testkit runs the framework against a real control plane, for the framework's own tests.
package testkit

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// Rig is one test's namespace, with clients for the test and a wire for the controllers under it.
type Rig struct {
	Cluster   *localcluster.Cluster
	Namespace string
	Kube      kubernetes.Interface
	Dynamic   dynamic.Interface
	// Wire carries the requests of what Start runs, and not the test's own.
	Wire *Wire
	// Logs holds what was logged at info level and above.
	Logs *observer.ObservedLogs
	// Host is the one that Start ran last.
	Host *host.Host

	t       testing.TB
	log     *zap.Logger
	reader  *sdkmetric.ManualReader
	meters  *sdkmetric.MeterProvider
	mu      sync.Mutex
	reports []loop.Report
}

// New makes a namespace in a cluster, and installs [Widget].
func New(t testing.TB, cluster *localcluster.Cluster) *Rig {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	r := &Rig{Cluster: cluster, Namespace: clustertest.Namespace(t, cluster), Wire: &Wire{}, Logs: logs, t: t, log: zap.New(core)}
	r.Kube = Must(kubernetes.NewForConfig(cluster.Config()))(t)
	r.Dynamic = Must(dynamic.NewForConfig(cluster.Config()))(t)
	r.reader = sdkmetric.NewManualReader()
	r.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))
	if err := cluster.Apply(t.Context(), CRD("Widget", true)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			for _, entry := range logs.All() {
				t.Log(entry.Level, entry.LoggerName, entry.Message, entry.ContextMap())
			}
		}
	})
	return r
}

// Must unwraps a result, or ends the test: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Options are those that Start uses.
func (r *Rig) Options() host.Options {
	config := r.Cluster.Config()
	config.Wrap(r.Wire.Wrap)
	return host.Options{
		Config: config, Namespace: r.Namespace, MeterProvider: r.meters, Logger: r.log.Named,
		Observe: func(report loop.Report) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.reports = append(r.reports, report)
		},
	}
}

// Start runs definitions until the test ends or the host is stopped. Injected informers see only the rig's namespace.
func (r *Rig) Start(definitions ...controller.Definition) *host.Host {
	r.t.Helper()
	return r.StartWith(r.Options(), definitions...)
}

// StartWith is Start with changed Options.
func (r *Rig) StartWith(options host.Options, definitions ...controller.Definition) *host.Host {
	r.t.Helper()
	r.Host = Must(host.New(injection.WithNamespaceScope(context.Background(), r.Namespace), options, definitions...))(r.t)
	r.Host.Start()
	r.t.Cleanup(r.Host.Stop)
	return r.Host
}

// Runs returns the finished runs of the keys with a name, oldest first.
func (r *Rig) Runs(name string) []loop.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.reports), func(report loop.Report) bool { return report.Key.Name != name })
}

// Eventually waits until check is true.
func (r *Rig) Eventually(what string, check func() bool) {
	r.t.Helper()
	clustertest.Eventually(r.t, what, func() error {
		if check() {
			return nil
		}
		return fmt.Errorf("keys: %+v", r.keys())
	})
}

func (r *Rig) keys() (keys []loop.KeyStatus) {
	for _, s := range r.Host.Scopes {
		if s.Loop != nil {
			keys = append(keys, s.Loop.Keys()...)
		}
	}
	return keys
}

// Settle waits until the caches have caught up with the server and no key is queued or active, with no reconcile in between.
// After it, what has not happened will not, unless a timer brings it.
func (r *Rig) Settle() {
	r.t.Helper()
	runs := func() int {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.reports)
	}
	idle := func() bool {
		return !slices.ContainsFunc(r.keys(), func(k loop.KeyStatus) bool { return k.State != loop.Idle })
	}
	r.Eventually("the controllers to settle", func() bool {
		before := runs()
		if r.Host.Ready() != nil || !idle() {
			return false
		}
		for _, s := range r.Host.Scopes {
			if s.Loop != nil && !s.Dormant() && !s.Loop.Leading() || s.Caches.BehindServer().Wait(unrecorded(r.t.Context())) != nil {
				return false
			}
		}
		return idle() && runs() == before
	})
}

// Count sums a counter, named as in OpenTelemetry, over the series that have the given label pairs.
func (r *Rig) Count(name string, labelPairs ...string) (total int64) {
	r.t.Helper()
	var collected metricdata.ResourceMetrics
	if err := r.reader.Collect(context.Background(), &collected); err != nil {
		r.t.Fatal(err)
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if sum, ok := m.Data.(metricdata.Sum[int64]); ok && m.Name == name {
				for _, point := range sum.DataPoints {
					if hasLabels(&point.Attributes, labelPairs) {
						total += point.Value
					}
				}
			}
		}
	}
	return total
}

func hasLabels(set *attribute.Set, pairs []string) bool {
	for pair := range slices.Chunk(pairs, 2) {
		if value, _ := set.Value(attribute.Key(pair[0])); value.AsString() != pair[1] {
			return false
		}
	}
	return true
}

// Build calls a definition's constructor with no cluster behind it.
func Build(definition controller.Definition) error {
	h, err := host.New(context.Background(), host.Options{Config: &rest.Config{Host: "https://127.0.0.1:1"}}, definition)
	if err == nil {
		h.Stop()
	}
	return err
}
