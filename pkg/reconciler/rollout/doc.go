// Package rollout is the controller of ApplicationDeployments.
//
//   - It writes no workload. The owner's controller applies what the ApplicationDeployment's status says.
//   - It changes an existing HTTPRoute only with the Application's permissions, never deletes one, and puts it back.
//   - One that is deleted first takes the traffic off its canaries, for as long as its deadline allows.
//   - Except to check a route that it has borrowed, it makes no request while nothing changes.
//
// # Controlling a rollout without the command
//
// Pause with `spec.paused`. To release a step, set the annotation `trimtab.dev/resume` to the value of `status.step`.
// To abort or retry, set `trimtab.dev/abort` or `trimtab.dev/retry` to that of `status.attempt`. Those values are never
// reused, so a late command cannot act on another step or revision. The whole state is in status, so a controller that
// restarts carries on where it was.
//
// `Ready` is True in the phase `Complete`, and Unknown in `Pending`, `Progressing`, `Waiting` and `Paused`. In
// `RollingBack` and `RolledBack` it is False, with the reason `DeadlineExceeded` or `Aborted`, unless another rollout
// is to follow.
//
// # Rollout waves
//
// A named Target that the Placement has not picked is skipped, and if that leaves the first wave empty, one cluster
// takes its place. A wave goes on only while every cluster of the earlier ones stays healthy. A rollback returns all
// waves at once, and updates the finished ones in place.
//
// # Traffic stages
//
// Each wave takes its clusters through these together:
//
//  1. `Canary`: the primary runs the stable revision, and the canary gets 0, each step's weight and then 100%.
//  2. `Promoting`: the primary gets the candidate, until it is healthy.
//  3. `Returning`: the requests go back to the primary. Changes that the candidate makes to the route itself apply from
//     here.
//  4. `Updated`: the canary, and what only the stable revision had, are pruned.
//
// A rollback from 100% first has the stage `Restoring`, until the primary is healthy on the stable revision. In
// `Draining` the requests return to it, and only then is the canary pruned.
//
// A weight counts as set once each gateway that reports on the route has accepted it, and none reports
// `ResolvedRefs=False`. A rollback waits only for `Accepted`. Only a copied Service's share of a rule is divided.
//
// # What a canary copies
//
//   - A Deployment, if its spec, a rendered ConfigMap or Secret that it reads, or its Service has changed, or if it
//     shares a Service with one that is copied. Never with `strategy: Recreate`. It has as many replicas as the live
//     primary, or as the candidate asks for if that is more. It grows with the primary, and shrinks only under its own
//     autoscaler.
//   - A Service, as a ClusterIP one, if it selects a copied Deployment.
//   - A ConfigMap or Secret, if it differs and a canary reads it.
//   - A HorizontalPodAutoscaler, with its Deployment. Its `minReplicas` is raised to the primary's live count, up to
//     `maxReplicas`.
//
// A NetworkPolicy's pod selectors are widened to treat canary pods as the primary's. Anything else stays as the stable
// revision has it, and is updated in place at `Promoting`. If nothing is copied, the steps are still held, but no
// request moves.
//
// What only the candidate has is made under its own name with the canary, so a new Job runs once, at the start. Routes,
// Ingresses, and any workload other than a Deployment that a stable Service would select or that reads changed
// configuration, wait for `Promoting`. A rollback prunes what the candidate added, unless it is retained. A claim, a
// volume or a Namespace is retained until the rollout is `Complete`, even with `trimtab.dev/prune: enabled`.
//
// Canary pods have the label `trimtab.dev/canary=true`, and `-canary` after the value of one label of each rendered
// selector, so each Service selects only its own revision.
//
// # An existing HTTPRoute
//
// It is written as the Application's ServiceAccount, or with the Target's credentials. Only the `backendRefs` of rules
// that lead to a copied Service change. Other backends in such a rule keep their share, and their weights too unless
// those must be scaled to divide it.
//
// An annotation on the route holds what was there. That is put back when the canary's requests end, or the owner or the
// ApplicationDeployment is deleted. A rule that was edited meanwhile keeps the edit, and its canary's weight goes to
// the primary. `status.borrowed` lists the routes until then. A deletion that cannot put one back by the deadline
// leaves a `RouteLeft` Event. The route is read every 15 s, or every 2 s while it is not in force, and an undone weight
// is set again.
//
// # Changes during a rollout
//
//   - A first deployment, or a recreated owner, goes to all clusters at once, and becomes stable.
//   - An owner that is restored without its status takes an unfinished rollout for rolled back, by its annotation
//     `revisions.trimtab.dev/held-back`. An existing route that is restored with a canary's weight is put back.
//   - If the rollout controller is down or behind, the owner stays at its step.
//   - If another revision is desired, even during a rollback, all clusters return to stable, and the new one starts
//     from the first wave. That includes the revision that `trimtab rollback` makes.
//   - A candidate that is unhealthy or does not render is rolled back at the deadline. Its canary keeps its weight
//     until then, or until an abort.
//   - If the stable revision is unhealthy, the rollout goes ahead, and a rollback does not wait for it either. The
//     exception is `Restoring`, where a healthy canary keeps the requests. Past the deadline it loses them if it is
//     unhealthy too, or on a retry or a new revision.
//   - If the ApplicationDeployment is edited, the present wave keeps its clusters and its route. Its next step is the
//     next greater weight.
//   - If the owner is suspended, the rollout is paused. An abort takes effect when the owner is resumed.
//   - An added cluster gets the stable revision, and joins a later wave. A removed one is no longer waited for.
//   - An unreachable cluster counts as unhealthy from its wave on, and the others roll back without it. If it had
//     canary traffic, the phase stays `RollingBack` until it returns or is no longer picked.
//   - If the ApplicationDeployment is deleted, requests return to the primaries, for as long as the deadline allows.
//     Then the desired revision goes everywhere at once, unless it was aborted or missed its deadline. In that case the
//     owner reports `RolledBack`, and a new ApplicationDeployment starts in that phase.
//   - If two name one owner, the first governs. The other reports `Conflict`, and takes over when the first is deleted.
//     One whose owner does not exist reports `OwnerNotFound`.
package rollout
