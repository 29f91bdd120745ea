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
//
// # Settling
//
// The controllers have settled when no key is queued or worth retrying. A failing key is retried six times while
// nothing else changes, with the clock standing still. A key that is reconciled 200 times breaks [Settles]. So does a
// health check of an adapted program that fails three times running at the end of the row. Two typos in an expectation
// are not caught: a field of a kind that was given no CRD, and a label in a [Metric] that expects 0.
//
// # Workloads
//
// The stand-ins move whenever the controllers have nothing queued, so the controllers see a workload before and after
// it is ready. Claims grow at once. A rollout replaces every pod at once, no pod gets a node, old ReplicaSets are not
// kept, and a Job's failure and success policies and deadline have no effect. DaemonSets, CronJobs and EndpointSlices
// have no stand-in.
//
// # What exploration asks
//
// After a crash, a failure, a timeout or a lag, a row must end as the clean run does, and make no extra create or
// delete. A cache lags by up to 12 events or 20 reconciles, while resyncs come. A requeue of up to ten minutes by which
// a controller recovers from the fault fires without [Advance]. Where a fault may rightly change the outcome, less is
// asked:
//
//   - If a lag lasts into the next step, the controllers must delete none of the row's objects that the clean run
//     keeps.
//   - Two steps with no reconcile between them may end as if they were one change. If the row's steps are all writes,
//     and controllers that start after the last one reach the clean run's objects, no extra child may be left either.
//     If a child's spec depends on whether the first step was seen, that is a failure if the row wants that spec, and
//     otherwise advice.
//   - A recreated object may end as if the controllers had settled and restarted while it was gone.
//   - A deletion must leave no more, in the cluster or in a fake, than it does once the controllers have settled.
//   - On a stale view the controllers may create too much for a moment, but must delete nothing that was there. The
//     views are those before and after each step, before each delete, and around a deletion and recreation of the
//     reconciled object. Controllers that Trimtab hosts get none, since it fills every cache by a consistent read.
//
// None of the first three may leave an orphan. A schedule is skipped if its steps cannot happen that way, such as
// setting the status of a child that does not exist yet.
//
// Comparisons mask generated names, UIDs, versions, times and allocated addresses, and take keyed lists in any order.
// They leave out Events, and the Leases that are kept outside any reconcile. If clean runs differ in which objects or
// fields exist, or in a truth value, the row breaks [Deterministic].
//
// With a budget, each explored table combines up to four crashes, failures, timeouts, lags and stale starts.
// TRIMTAB_TEST_SEED, 1 by default, picks them.
//
// # On a real control plane
//
// A package's tables take turns on one, which is cleared between rows. Time is real, so retries and short requeues can
// fire by themselves, and [NoLeaks] is not checked. A given UID, generation or timestamp cannot be kept. The garbage
// collector can take 30 seconds to notice a new CRD. Changing an ownerReference always needs delete on the object.
//
// # Admission in memory
//
// A match condition cannot use authorizer. A handler that asks for reinvocation gets it whenever a later one mutates
// the same kind, whether or not that changed anything.
package reconcilertest
