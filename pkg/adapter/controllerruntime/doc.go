// Package controllerruntime runs a controller-runtime reconciler in a Trimtab process, with its SetupWithManager
// unchanged. Its keys go through the same loop as a native controller's:
//
//   - They are timed and counted by the same code, have a deadline, survive a panic, and are sharded and fenced.
//   - A key does not run again until the cached client shows what it wrote with the reconcile's context.
//   - The initial list and resyncs wait behind fresh changes.
//   - A missing CRD or permission holds up this controller alone, is named in readiness, and heals.
//   - A Runnable that needs leader election runs on one replica, and any other on all.
//   - What is registered in controller-runtime's metrics registry appears on the process's endpoint.
//
// What the manager cannot honour, such as a webhook or a second controller, is an error when the process starts.
package controllerruntime
