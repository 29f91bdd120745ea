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
package controller
