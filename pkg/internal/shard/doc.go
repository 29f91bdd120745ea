// Package shard spreads each controller's keys over the replicas of a process. One bucket is plain leader election.
//
// No two replicas lead one key at once, even if a bucket's Lease is deleted or they disagree on the number of buckets.
// Buckets are spread evenly, and a join or a leave moves as few as possible. An idle replica makes one kind of request:
// it renews its membership Lease.
//
// # Protocol
//
// A replica's membership Lease lists the controllers it has joined and the buckets it claims. To take a bucket it
// writes the claim, waits for that write to come back on its watch, and goes on only if nobody else claims any of the
// same keys. One watch delivers all Leases in the order they were written, so of two rivals the later always sees the
// earlier. It then puts its name on the bucket's Lease, and leads. It withdraws the claim once the reconciles have
// returned.
//
// A replica stops leading two thirds of a lease duration after it sent its last successful renewal. The others wait a
// whole duration from when they saw that renewal, each by its own clock, and then fence the replica: they erase its
// claims with a write that fails if it has renewed after all. A deleted membership cannot be fenced, so its claims
// stand until they would have expired.
//
// # Forwarding
//
// A key that is enqueued on another replica than its leader travels through a Lease. If too many wait, or a replica that
// has forwarded keys goes without having sent them all, the leaders resync instead.
package shard
