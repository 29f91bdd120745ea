// Package apiserver is an in-memory Kubernetes API server behind an http.RoundTripper.
//
// It guarantees:
//   - No goroutines, sockets or pipes. A request runs on its caller's goroutine and a watch body blocks only on
//     channels, so a Server made inside a testing/synctest bubble follows that bubble's clock.
//   - Determinism. UIDs and generated names depend on the seed and the object's name, never on the order of unrelated
//     requests. Lists are sorted. Garbage collection finishes, in a fixed order, before the request that caused it
//     returns.
//   - Cheap construction. Schemas and field managers are built on first use and shared by the whole process.
//   - Nothing is faked. What is not modelled is answered with 501 Not Implemented or listed in
//     docs/testing-server.md.
//
// Objects handed out by Seed, Snapshot and Changes are the stored ones: DeepCopy before changing them.
package apiserver
