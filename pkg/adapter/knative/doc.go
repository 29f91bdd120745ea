// Package knative runs Knative controllers in a Trimtab process, and Trimtab controllers in a Knative process.
//
// Under [Define], an unmodified constructor's keys go through the same loop as a native controller's:
//
//   - They are timed and counted by the same code, have a deadline, survive a panic, and are sharded and fenced.
//   - A key is not reconciled again until the injected informers show what it wrote with the reconcile's context.
//   - EnqueueSlow and GlobalResync wait behind fresh changes.
//   - A missing CRD, permission or ConfigMap blocks this controller alone, and is named in readiness until it is fixed.
//   - A key is reconciled only on the replica that leads it. The others call ObserveKind, if there is one.
//
// Package webhook, below this one, hosts Knative's admission and conversion webhooks.
//
// Under [Constructor], a definition keeps its own loop and caches, and follows the stock process's leader election.
//
// # What differs under Define
//
//   - A conflict is retried quietly, and counted as requeue.
//   - Only injected informers that a constructor asks for are started. They keep managedFields. Informers that you
//     start yourself, duck-typed ones included, are outside read-your-writes and readiness.
//   - A goroutine that enqueues before the constructor returns loses no key, but the race detector reports it.
//   - ObserveKind is called one key at a time, with retries. These calls are outside the reconcile metrics and
//     read-your-writes, and a promotion waits for the one that is running.
//   - A watched ConfigMap with no default blocks its controller while it is missing or invalid. A later bad value is
//     logged, and the last good one stays. Event handlers may run before the first value arrives. Give
//     configmap.NewUntypedStore the constructor's logger, so that its Fatal becomes an error and not an exit.
//   - Knative's workqueue and client series are not reported. OpenCensus views are.
//
// # What differs under Constructor
//
//   - A kind that both sides watch is cached twice.
//   - Knative elects the leaders, so buckets are not spread evenly. A demotion cancels running keys and refuses their
//     writes. Enqueued keys are not forwarded to their leader, and a dropped one is logged.
//   - A missing CRD blocks the whole process if a generated informer for it is linked. Informers from package watch do
//     not.
//   - There is no debug endpoint.
package knative
