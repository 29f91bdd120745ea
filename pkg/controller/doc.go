// Package controller turns a reconciler and an informer into a controller, and does the chores around each reconcile.
//
//   - One key is never reconciled twice at once. A fresh change overtakes the initial list and resyncs, which cannot
//     starve.
//   - The reconciler gets a private copy, with SetDefaults applied if the type has it.
//   - Conditions start as Unknown, observedGeneration follows each reconcile, and a transition time moves only when its
//     condition's status does. This holds for Knative's duck status and for metav1.Condition.
//   - Status is written only when it changed, never over a newer status, and never onto a recreated object.
//   - A key is not reconciled again until the caches show what it wrote with the reconcile's context.
//   - A failure is retried with backoff for that key alone, and is logged and sent as an Event once, not on each retry.
//   - A panic is recovered and counts as a failure. A reconcile that changes nothing logs nothing above debug level.
//
// A constructor need not check the informers, listers and sets of children that it makes. A mistake in one fails the
// constructor, with the cause, before anything runs.
//
// # The queue
//
// Changed objects go ahead of the initial list and resyncs, which still get one turn in ten. The next key comes from
// the namespace with the fewest active reconciles. A namespace that is alone gets every worker. If its reconciles hang,
// another starts its share at once, on top: the workers divided by the busy namespaces, rounded up. Once as many
// namespaces are busy as there are workers, a further one waits, so raise [Workers] above the number that may hang
// together. Cluster-scoped objects count as one namespace. Adapted controllers take turns, but never exceed their
// limit. With [Priority], all this holds within each priority.
//
// # Retries
//
// The status that a reconcile leaves does not cut its requeue or its backoff short. After a failure, neither do its
// other writes. If it overwrote someone else's change with the same values, that change waits for the next retry,
// unless it is to the spec of its own object.
//
// A failure is logged and sent as an Event when it starts, and every 15 minutes while it lasts. If its text changes in
// more than numbers, the first two changes are reported too. A reconcile sends at most 16 Events, of 1,024 bytes each,
// and one that repeats is sent once, even across a restart. After a panic the status is not written.
//
// # Status
//
// A status that would overwrite a newer one, or land on a recreated object, is dropped, and the key is reconciled again
// with the result requeue. Status fields that the Go type does not know are left alone, except inside a list that the
// reconcile changed.
//
// If a reconcile fails before it has set the top condition for this generation, that gets the error's text and the
// reason ReconcileFailed or FinalizeFailed. It is False for a permanent error, and otherwise Unknown. A condition that
// the reconciler has set outlasts a failure, except that a permanent error turns a True top condition False.
//
// # Finalizers and filtered informers
//
// An object that left a filtered informer could never finish deleting, so use [Only] instead. [New] refuses a Finalize
// method with watch.Labels or watch.Fields, and with a generated informer warns when an object leaves.
//
// # Read-your-writes
//
// A key that waits for the caches holds no worker. After [CacheWait] it is reconciled anyway, with a warning. After a
// write whose outcome is unknown, such as a timeout, the key waits for whatever the server then has, and so does a key
// that has just changed leader. A write that the server commits only after that check is not waited for. Keys share
// those checks: each informer has one list in flight at most, and backs off while the server fails.
package controller
