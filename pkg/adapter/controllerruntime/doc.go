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
//   - Admission and conversion webhooks get the process's certificates and registration.
//
// What the manager cannot honour, such as a second controller, is an error when the process starts.
package controllerruntime
