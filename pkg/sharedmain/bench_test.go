package sharedmain_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

// BenchmarkHandover times a graceful handover as keys feel it: from telling a replica to stop until the other one has
// reconciled every key that it did not have before. That includes catching up with the server.
func BenchmarkHandover(b *testing.B) {
	const keys = 1000
	rig := testkit.New(b, clustertest.Shared(b, localcluster.Options{NoControllers: true}))
	for i := range keys {
		rig.Create("Widget", fmt.Sprint("w", i), spec{})
	}
	for _, buckets := range []int{1, 12} {
		b.Run(fmt.Sprint(buckets, " buckets"), func(b *testing.B) {
			var mu sync.Mutex
			ranBy := map[string]int{}
			replica := func(id int) *running {
				return run(b, rig, nil, []string{fmt.Sprint("--buckets=", buckets)}, widgets("w", func(_ context.Context, w *widget) error {
					mu.Lock()
					defer mu.Unlock()
					ranBy[w.Name] = id
					return nil
				}))
			}
			hasAll := func(id int) {
				for all := false; !all; time.Sleep(time.Millisecond) {
					mu.Lock()
					all = len(ranBy) == keys
					for _, by := range ranBy {
						all = all && by == id
					}
					mu.Unlock()
				}
			}

			old := replica(0)
			hasAll(0)
			var took []time.Duration
			for id := 1; b.Loop(); id++ {
				next := replica(id)
				serves(b, next.Probes, "/readyz", "^200")
				began := time.Now()
				if err := old.stop(); err != nil {
					b.Fatal(err)
				}
				hasAll(id)
				took, old = append(took, time.Since(began)), next
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
			b.ReportMetric(float64(slices.Max(took).Milliseconds()), "worst-ms")
		})
	}
}
