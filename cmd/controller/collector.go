package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets garbage grow as large as the live heap before it collects. A controller's live heap is caches that last, so in
// a large cluster that would double the process for little gain.
const (
	headroom     = 64 << 20
	leastPercent = 25
)

// garbagePercent is Go's default until the live heap is as large as the headroom, and then holds the garbage to that,
// or to a quarter of the live heap if that is more.
func garbagePercent(live uint64) int {
	return max(leastPercent, int(100*headroom/max(live, headroom)))
}

// paceCollector applies garbagePercent after every collection, unless the operator has set GOGC.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(garbagePercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
