// Package controllerruntime runs a controller-runtime reconciler and its webhooks in a Trimtab process, with their setup
// functions unchanged. Its keys go through the same loop as a native controller's:
//
//   - They are timed and counted by the same code, have a deadline, survive a panic, and are sharded and fenced.
//   - A key is not reconciled again until the cached client shows what it wrote with the reconcile's context.
//   - The initial list and resyncs wait behind fresh changes.
//   - A missing CRD or permission blocks this controller alone, and is named in readiness until it is fixed.
//   - A Runnable that needs leader election runs on one replica, and any other on all.
//   - What is registered in controller-runtime's metrics registry appears on the process's endpoint, and health checks
//     in its probes.
//   - Admission and conversion webhooks get the process's certificates and registration. An authentication.Webhook
//     is served at its own path, as package authentication describes.
//
// What the manager cannot honour, such as a second controller, is an error when the process starts.
//
// # What differs
//
//   - Informers are shared between definitions, but field indexes are not. Handlers wait for the caches of their own
//     definition.
//   - Sources run on every replica. A new leader's cached objects go through predicates and handlers as an initial
//     list.
//   - MaxConcurrentReconciles and ReconciliationTimeout are kept. The first counts for each replica, so with --buckets
//     above 1 different keys can be reconciled at once.
//   - NewQueue, Result.Priority and CacheSyncTimeout are not used. A priority below zero counts as a resync, and any
//     other as a fresh change.
//   - A panic never ends the process. With RecoverPanic set to true, it is counted as an error.
//   - A Runnable that needs leader election is stopped and started as the leader changes. One that fails is named in
//     readiness and started again, after 1 s at first.
//   - Both event recorders work. An Event's action and related object are dropped.
//   - Reads always copy, and lists are sorted. Metadata-only objects lack kubectl's last-applied annotation. A missing
//     CRD or permission for a kind that is only read fails the read.
//
// These are errors at start-up: a setup that adds nothing or two controllers, requests of another type than
// reconcile.Request, a controller with NeedLeaderElection false, a cache option that [Options] does not list, and extra
// metrics handlers. A webhook that is registered after setup has returned keeps the process unready. A controller from
// NewUnmanaged that you start yourself gains nothing from the adapter.
package controllerruntime
