// Package podmeta resolves a pod's application, queue and the like from its mix
// of annotations and labels, and plans how to fill in the keys that it lacks.
//
// Everything here is a pure function of a [Policy] and an [Input], so a
// scheduler, a webhook and a reconciler that share a policy agree. A Policy is
// immutable and safe for concurrent use: to reload, swap the pointer.
//
// A [Plan] only adds keys. It never replaces a value, not even an empty one,
// never truncates one, keeps the pod valid and within its controller's
// selector, and is empty once it has been applied.
package podmeta
