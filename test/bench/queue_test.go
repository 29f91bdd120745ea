package bench

import (
	"testing"

	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// runKeys reports the cost of a key that is enqueued and reconciled, with every worker busy.
func runKeys(b *testing.B, p *process, keys, rounds int) {
	n := keys * rounds
	before := p.ask(probe.Command{Keys: keys, Run: n / 10})
	after := p.ask(probe.Command{Keys: keys, Run: n})
	if got := after.Reconciles - before.Reconciles; got != int64(n) || after.Requests != before.Requests {
		b.Fatalf("%d keys took %d reconciles and %d requests, want one each and none", n, got, after.Requests-before.Requests)
	}
	b.ReportMetric(float64(after.Took)/float64(n), "ns/op")
	b.ReportMetric(float64(after.CPU-before.CPU)/float64(n), "cpu-ns/op")
	b.ReportMetric(float64(after.Allocations-before.Allocations)/float64(n), "allocations")
}

// BenchmarkDispatch takes keys from enqueue through a reconcile that does nothing, with default logging, a Prometheus
// reader, and the timeout and panic recovery wherever a framework has them.
func BenchmarkDispatch(b *testing.B) {
	const keys = 1000
	on := newCluster(b)
	on.createConfigMaps(b, keys)
	each(b, append(frameworks, bare("workqueue")), func(b *testing.B, c contender) {
		p := c.start(b, on, probe.Empty)
		p.settle(0)
		runKeys(b, p, keys, 200)
	})
}

// BenchmarkOvertake counts the keys of a resync of 10,000 that begin while a fresh change waits.
func BenchmarkOvertake(b *testing.B) {
	const keys = 10_000
	on := newCluster(b)
	on.createConfigMaps(b, keys)
	each(b, []contender{trimtab, knative, controllerRuntime}, func(b *testing.B, c contender) {
		p := c.start(b, on, probe.Empty)
		p.settle(0)
		b.ReportMetric(float64(p.ask(probe.Command{Keys: keys, Overtake: true}).Behind), "keys-ahead")
		b.ReportMetric(0, "ns/op")
	})
}
