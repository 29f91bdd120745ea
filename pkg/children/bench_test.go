package children_test

import (
	"context"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
)

// BenchmarkSettled is a whole run, from its enqueue, that builds three children, syncs them and asks for their health.
func BenchmarkSettled(b *testing.B) {
	r := rigFor(b)
	var timing atomic.Bool
	done := make(chan error, 1)
	options := r.Options()
	observe := options.Observe
	options.Observe = func(report loop.Report) {
		if timing.Load() {
			done <- report.Err
		} else {
			observe(report)
		}
	}
	r.Host = testkit.Must(host.New(context.Background(), options, define("widgets", func(ctx context.Context) fn {
		set := children.NewSet(ctx, "main", &appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{})
		return func(ctx context.Context, w *widget) error {
			live, err := set.Sync(ctx, w, deployment("web", "web"), service("web"), configMap("web"))
			w.Status.Value = live.Health().Reason
			return err
		}
	})))(b)
	r.Host.Start()
	b.Cleanup(r.Host.Stop)
	r.Create("Widget", "w", testkit.WidgetSpec{})
	r.succeeds()

	requests := len(r.Wire.Requests())
	timing.Store(true)
	b.ReportAllocs()
	for b.Loop() {
		r.Host.Scopes[0].Loop.Enqueue(types.NamespacedName{Namespace: r.Namespace, Name: "w"}, loop.Trigger{Reason: loop.Enqueued})
		if err := <-done; err != nil {
			b.Fatal(err)
		}
	}
	timing.Store(false)
	if got := r.Wire.Requests()[requests:]; len(got) > 0 {
		b.Fatalf("settled runs made the requests %v", got)
	}
}
