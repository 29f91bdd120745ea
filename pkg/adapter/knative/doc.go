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
package knative
