package bench

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// BenchmarkReplicas gives 10,000 Sites to one replica, and then to three. It reports the live heap of the lone one and of
// the largest of the three, and the time from telling one to stop until the others have reconciled all that it led.
func BenchmarkReplicas(b *testing.B) {
	const sites = 10_000
	on := newCluster(b)
	creator := trimtab.start(b, on, probe.Replica)
	on.createSites(b, sites)
	creator.settle(sites)
	creator.terminate()
	measureReplicas(b, on, sites)
}

func measureReplicas(b *testing.B, on *cluster, sites int) {
	const handovers = 5
	first := trimtab.start(b, on, probe.Replica)
	first.settle(sites)
	lone := first.ask(probe.Command{Heap: true}).Heap
	second := trimtab.start(b, on, probe.Replica)
	second.settle(sites / 3)
	totals := func() (reconciles int64, cpu time.Duration) {
		a, b := first.read(), second.read()
		return a.Reconciles + b.Reconciles, a.CPU + b.CPU
	}

	var largest uint64
	var took, used []time.Duration
	for range handovers {
		third := trimtab.start(b, on, probe.Replica)
		third.settle(sites / 5)
		time.Sleep(2 * time.Second) // The others evict a second after they have lost a bucket.
		for _, p := range []*process{first, second, third} {
			p.settle(0)
			largest = max(largest, p.ask(probe.Command{Heap: true}).Heap)
		}

		// Nothing has changed, so it has reconciled each of its Sites once.
		moved := third.read().Reconciles
		before, cpuBefore := totals()
		began := time.Now()
		check(b, third.os.Signal(syscall.SIGTERM))
		now, cpu := totals()
		for ; now < before+moved; now, cpu = totals() {
			if time.Sleep(20 * time.Millisecond); time.Since(began) > time.Minute {
				b.Fatalf("only %d of %d Sites have been taken over", now-before, moved)
			}
		}
		took, used = append(took, time.Since(began)), append(used, cpu-cpuBefore)
		third.terminate()
	}
	slices.Sort(took)
	slices.Sort(used)
	b.ReportMetric(float64(took[handovers/2]), "ns/op")
	b.ReportMetric(float64(took[handovers-1]), "worst-ns")
	b.ReportMetric(float64(used[handovers/2]), "cpu-ns/op")
	b.ReportMetric(float64(lone), "lone-heap-B")
	b.ReportMetric(float64(largest), "replica-heap-B")
	b.ReportMetric(float64(largest)/float64(lone), "heap-ratio")
}

// terminate lets a replica release its Leases, and returns once it has exited.
func (p *process) terminate() {
	_ = p.os.Signal(syscall.SIGTERM) // It may have exited already.
	_ = p.replies.Decode(new(probe.Reading))
	p.stop()
}
