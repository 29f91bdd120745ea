package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"go.opencensus.io/stats/view"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, address, path string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return string(body)
}

// series returns the names of the samples that have a label, sorted.
func series(page, label, value string) []string {
	names := map[string]bool{}
	for line := range strings.Lines(page) {
		if name, labels, ok := strings.Cut(line, "{"); ok && strings.Contains(","+labels, fmt.Sprintf(",%s=%q", label, value)) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func start(t *testing.T, cluster *localcluster.Cluster) sharedmain.Addresses {
	t.Helper()
	listening := make(chan sharedmain.Addresses, 1)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer close(listening)
		err := sharedmain.Process{
			Name: "mixed", Namespace: "default", Config: cluster.Config(), Log: t.Output(),
			Args:      []string{"--legacy-metrics", "--probe-address=0", "--metrics-address=127.0.0.1:0", "--debug-address=127.0.0.1:0"},
			Listening: func(at sharedmain.Addresses) { listening <- at },
		}.Run(ctx, controllers...)
		if err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
	at, ok := <-listening
	if !ok {
		t.FailNow()
	}
	return at
}

func TestEveryStyleReportsTheSameSeries(t *testing.T) {
	cluster := clustertest.Shared(t, localcluster.Options{NoControllers: true})
	objects, err := os.ReadFile("objects.yaml")
	check(t, err)
	check(t, cluster.Apply(t.Context(), objects))
	check(t, view.Register(countsWritten))
	defer view.Unregister(countsWritten)
	own := prometheus.NewCounter(prometheus.CounterOpts{Name: "in_the_runtime_registry_total", Help: "An operator's own metric."})
	check(t, metrics.Registry.Register(own))
	defer metrics.Registry.Unregister(own)
	at := start(t, cluster)

	client, err := metadata.NewForConfig(cluster.Config())
	check(t, err)
	for resource, want := range map[string]string{"serviceaccounts": "1", "configmaps": "2", "secrets": "3"} {
		clustertest.Eventually(t, "the count of "+resource, func() error {
			obj, err := client.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace("default").Get(t.Context(), "counted", metav1.GetOptions{})
			if err == nil && obj.Annotations[entriesAnnotation] != want {
				return fmt.Errorf("its annotations are %v", obj.Annotations)
			}
			return err
		})
	}

	for _, d := range controllers {
		clustertest.Eventually(t, "the series of "+d.Name(), func() error {
			page := get(t, at.Metrics, "/metrics")
			native := series(page, "controller", "native")
			if !slices.Contains(native, "trimtab_reconcile_total") || !slices.Contains(native, "trimtab_reconcile_duration_seconds_count") {
				return fmt.Errorf("the native controller has only %v", native)
			}
			legacy := []string{"mixed_reconcile_count", "mixed_reconcile_latency_bucket", "mixed_reconcile_latency_count", "mixed_reconcile_latency_sum", "mixed_work_queue_depth"}
			tag := d.Name()
			if tag == "knative" {
				// Knative named a controller after its reconciler's type.
				tag = "github.com.trimtab-dev.trimtab.examples.mixed.ConfigMapReconciler"
			}
			want := [][]string{native, {"mixed_counts_written"}, legacy}
			got := [][]string{series(page, "controller", d.Name()), series(page, "style", d.Name()), series(page, "reconciler", tag)}
			if diff := cmp.Diff(want, got); diff != "" {
				return fmt.Errorf("(-want +got):\n%s", diff)
			}
			return nil
		})
		if keys := get(t, at.Debug, "/debug/keys/"+d.Name()); !strings.Contains(keys, "counted") {
			t.Errorf("the debug endpoint of %s says %s", d.Name(), keys)
		}
	}
	if !strings.Contains(get(t, at.Metrics, "/metrics"), "in_the_runtime_registry_total 0") {
		t.Error("controller-runtime's registry is not served")
	}
}
