// Package probe is the part of each contender that the benchmarks talk to: one JSON [Command] a line on standard
// input, and one [Reading] in reply. It links no framework.
package probe

import "time"

// Workers is how many reconciles every contender runs at once.
const Workers = 4

// Namespace holds every object of the benchmarks but the pods.
const Namespace = "default"

// Mode is what a contender runs.
type Mode string

// The modes. Not every contender has them all.
const (
	// Empty is a reconciler that does nothing, for the keys of ConfigMaps.
	Empty Mode = "empty"
	// Sites is the Site controller.
	Sites Mode = "sites"
	// Replica is Sites with leader election over 12 buckets.
	Replica Mode = "replica"
	// Pods caches every pod.
	Pods Mode = "pods"
	// Webhook admits pods.
	Webhook Mode = "webhook"
)

// Command asks for a [Reading], after doing what its fields say.
type Command struct {
	// Keys is how many of the keys that [Name] gives are used.
	Keys int
	// Run enqueues this many, in rounds of Keys, and waits for each round to be reconciled.
	Run int
	// Overtake resyncs all the keys, and enqueues a fresh change meanwhile.
	Overtake bool
	// Heap collects the garbage and reads the heap's size.
	Heap bool
}

// Reading is a contender's totals since it started.
type Reading struct {
	// Received is the bytes of all replies, and is counted only for Pods.
	Received    int64
	CPU         time.Duration
	Allocations uint64
	Reconciles  int64
	// Requests includes Writes, which includes Conflicts: the replies with code 409.
	Requests, Writes, Conflicts int64

	// These answer the command's fields: how long Run took, how many resync keys began while the fresh one waited,
	// and the live bytes.
	Took   time.Duration
	Behind int
	Heap   uint64
}
