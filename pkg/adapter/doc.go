// Package adapter holds nothing itself. Its subpackages knative and controllerruntime run other frameworks' controllers
// in a Trimtab process, and its tests hold both to the same guarantees on a real control plane.
//
// # Under either adapter
//
//   - A reconcile has a deadline of 2 minutes. Its context outlives it, as in its own framework, and reports no
//     deadline. It ends when a reconcile of the same key times out, when the key moves to another replica, or when the
//     process stops.
//   - A key is reconciled only on the replica that leads it. A new leader queues its cached objects, and the newest
//     65,536 unfinished keys that came from elsewhere, such as a channel. Such a key is not forwarded, so with
//     --buckets above 1 feed the channel on every replica, or port it to controller.Source.
//   - A controller's own rate limiter is used. With its framework's default, backoff doubles from 10 ms to 5 minutes.
//   - EnqueueSlow, GlobalResync, a new leader's keys and priorities below zero count as resyncs.
//   - Events are core Events, with the definition's name as their source. A repeated one about the reconciled object is
//     sent once. Those about other objects are dropped past 10 a second, after a burst of 100.
//   - The adapters read a few fields of their frameworks' private types. If another version lacks one, the process
//     fails at start-up and names the supported versions.
package adapter
