// Package reconcilertest runs production controllers and admission handlers against tables of rows.
//
// It guarantees that:
//   - A row runs through the real informers, queue and watches, against an API server of its own in memory and on a
//     fake clock, until nothing is left to do. A requested requeue fires only when a step advances time.
//   - Every row is also held to the [Rule] list, unasked. A row that expects nothing fails.
//   - With [Options.Explore], every row is replayed with crashes, failing requests and calls, lost replies, lagging and
//     stale caches, coalesced steps, and deleted and recreated objects. A failure shows the shortest such schedule of
//     each cause, and how to replay it. TRIMTAB_TEST_BUDGET=2m spends that time on combinations of faults too.
//   - Adapted controllers are explored as their own frameworks run them, unless they are [Options.Hosted].
//   - Runs are deterministic: one reconcile at a time, with events and keys released in a fixed order.
//   - Tables share no state, so their tests may be parallel.
//
// With TRIMTAB_TEST_CLUSTER=real the same rows run, without faults, on a real control plane.
//
// In a test binary, importing the package adds the flag -update-golden. It also removes client-go's process-wide limit
// on the rate of logged errors, which on a fake clock would sleep for years, and makes wait.NeverStop a nil channel,
// which does not hold that clock up.
package reconcilertest
