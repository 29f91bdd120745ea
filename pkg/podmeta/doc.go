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
//
// # The preset annotations-first
//
// `Y/` stands for `yunikorn.apache.org/`. Labels without that prefix are the legacy ones.
//
//   - `app-id` comes from the annotation `Y/app-id`, the labels `Y/app-id`, `applicationId` and `spark-app-selector`,
//     or is generated. It fills the annotation and the label `applicationId`.
//   - `queue` comes from the annotation `Y/queue`, the labels `Y/queue` and `queue`, or `defaultQueue`. It fills the
//     annotation and the label `queue`.
//   - `disable-state-aware` comes from the annotation `Y/disable-state-aware` or the label `disableStateAware`, and is
//     true for a generated ID. It fills the annotation. One that is empty or not a boolean means false, and the label
//     is then ignored.
//
// A generated ID is `yunikorn-NAMESPACE-autogen`. With `uniqueIDs` it also ends in a hash of the admission request's
// UID, for which `explain` uses a stand-in. Past 63 characters it is shortened with a hash.
//
// # The preset yunikorn
//
//   - `app-id` comes from the label `Y/app-id`, the annotation `Y/app-id`, the labels `applicationId` and
//     `spark-app-selector`, or is generated. It fills the labels `Y/app-id` and `applicationId`.
//   - `queue` comes from the label `Y/queue`, the annotation `Y/queue` or the label `queue`. It fills both labels.
//
// A generated ID is reported and never written. It is the one that YuniKorn makes: `yunikorn-NAMESPACE-autogen` cut to
// 63 characters or, with `uniqueIDs`, 26 characters of the namespace and the pod's UID. As in YuniKorn, an ID that ends
// in `-uniqueautogen` resolves with the pod's UID in that place, once the pod has one.
//
// # Keys of the policy
//
//   - `mode`: `report`, the default, warns and changes no pod. `enforce` also fills in, and `"off"` does nothing.
//   - `preset`: `annotations-first`, the default, `yunikorn` or `none`.
//   - `rules`: further rules. One with the name of a preset's rule replaces it.
//   - `defaultQueue`: for `annotations-first` only, and `root.default` by default. Empty means none.
//   - `uniqueIDs`: generates an ID for each pod instead of each namespace.
//   - `schedulerNames`: covers only these schedulers' pods.
//   - `setSchedulerName`: at admission, moves unbound pods of `default-scheduler` to this one. `schedulerNames`, if
//     set, must list both.
//   - `includeNamespaces`, `excludeNamespaces`: names, or patterns with `*` and `?`.
//   - `includeNamespaceSelector`, `excludeNamespaceSelector`: selectors of Namespace labels, as for `kubectl -l`.
//   - `backfillLabels`: lets the backfill write labels, which can change Service and NetworkPolicy membership.
//   - `backfillRate`: pods written a second by each leading replica, from 0.01 to 1000, and 10 by default.
//   - `warnLegacyLabels`: warns at admission when a value comes from a legacy label.
//
// A list is separated by commas or white space, or is a YAML list. A namespace is covered if it passes both inclusions
// and matches neither exclusion. An unknown or repeated key, or an unknown value, is an error. So is an empty selector,
// `schedulerNames` or `includeNamespaces`, which would otherwise mean everything. `_example` is ignored. A value may be
// 64 KiB, and a policy may add 32 rules, each with 16 sources and 16 keys to fill. A policy's version is a hash of its
// settings, so comments and layout do not change it.
//
// # Fields of a rule
//
//   - `name`: lower-case letters, digits and `-`.
//   - `sources`: in order, each one of `annotation`, `label` and `namespaceAnnotation`. `legacy: true` counts its use.
//     `keepEmpty: true` makes an empty value win too.
//   - `fill`: the keys to fill in, each an `annotation` or a `label`. No other rule may read or fill them.
//   - `boolean`: the value is `true` or `false`. Anything but `true`, `True`, `TRUE`, `t`, `T` and `1` is false.
//   - `default`: the value when no source has one.
//   - `generate`: instead of a default, an ID in which `{namespace}` is replaced. Each filled key must be a source.
//   - `trueIfGenerated`: instead of a default, true when the named earlier rule's value was generated.
//
// # What is never filled in
//
//   - A label whose value is illegal, such as `root.users.kim@lab`. The value stays in the annotation.
//   - A label that would take the pod out of its controller's selector, or any while that selector is unknown.
//   - An annotation that would take the pod's annotations past 256 KiB.
//   - Anything on a mirror pod.
//   - `setSchedulerName` on that scheduler's own pods. For `yunikorn`, these are the pods named `yunikorn-scheduler` or
//     `yunikorn-scheduler-*`, those whose label `app`, `k8s-app`, `app.kubernetes.io/name` or
//     `app.kubernetes.io/part-of` is `yunikorn` or `yunikorn-scheduler`, and those with the argument
//     `--scheduler-name=yunikorn`.
//
// A gang-scheduling placeholder has the annotation `internal.yunikorn.apache.org/placeholder` or `Y/placeholder`, or
// the label `placeholder`, set to true. It falls back on the values that its owning Pod carries, and never gets a
// generated ID or a default.
package podmeta
