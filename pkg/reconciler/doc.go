// Package reconciler is the contract between a controller's author and the framework: one method, and what its error
// can ask for.
//
// An error may be wrapped, or joined with others. Joined errors get the worst result and the soonest reconcile that any
// of them asks for, so a [RequeueAfter] never hides a failure beside it. Knative's requeue and permanent errors mean
// the same as these.
//
// The logger of a reconcile is knative.dev/pkg/logging's FromContext, or logr's.
//
// The packages below this one are the bundled reconcilers.
package reconciler
