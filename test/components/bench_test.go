package components

import (
	"fmt"
	"runtime"
	"testing"
)

// BenchmarkMemory reports what each settled Application of two Deployments and a Service adds to the heap of the bundled
// processes. Give their number as -benchtime Nx.
func BenchmarkMemory(b *testing.B) {
	r := trusted(b)
	const idle = "traits: [{type: scaler, properties: {replicas: 0}}]"
	add := func(name string) {
		r.apply(application(name,
			"{name: web, type: webservice, properties: {image: web, ports: [{port: 80, expose: true}]}, "+idle+"}",
			"{name: jobs, type: worker, properties: {image: jobs}, "+idle+"}"))
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	add("first")
	r.ready("app/first")
	before, count := heap(), 0
	for ; b.Loop(); count++ {
		add(fmt.Sprint("shop-", count))
		r.ready(fmt.Sprint("app/shop-", count))
	}
	b.ReportMetric((heap()-before)/float64(count)/1024, "KiB/application")
}
