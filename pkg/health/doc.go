// Package health tells whether a Kubernetes object works, and if not, why.
//
// [Of] never fails, panics or changes its input, and its messages are bounded. It builds on kstatus, which answers only
// whether an object's controller has caught up, and departs from it in these cases:
//
//   - A Job is ready once it is complete. A failed Pod, and a Job that is bound to fail, have failed.
//   - An unschedulable Pod stays in progress however old it is.
//   - An OnDelete StatefulSet needs its replicas to be ready.
//   - A Ready condition must be True and describe the current generation. Succeeded, Programmed or Available stands in
//     for a missing one.
//   - A custom resource with no status is in progress for [StatusGracePeriod], and then ready: many kinds never get one.
//   - With a [Checker] that knows the storage classes, a claim that waits for its first consumer is ready.
//
// A [Checker] also takes rules that replace the built-in ones for a kind.
package health
