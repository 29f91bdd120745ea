package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	paceCollector()
	await := func(least, most uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); ; {
			runtime.GC()
			metrics.Read(percent)
			if got := percent[0].Value.Uint64(); least <= got && got <= most {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the collector runs at %d%%, want %d to %d", got, least, most)
			}
		}
	}
	await(100, 100)
	some := make([]byte, 2*headroom)
	await(40, 50)
	more := make([]byte, 3*headroom)
	await(leastPercent, leastPercent)
	runtime.KeepAlive(some)
	runtime.KeepAlive(more)
	await(100, 100)
}
