// Package podmeta applies the policy in the ConfigMap config-podmeta to pods: [Webhook] to those being created, and
// [Controller] to those that exist. Every decision is made by the resolver, pkg/podmeta.
//
//   - Each request and each reconcile sees one whole policy. An invalid one is ignored, and a replica that has never
//     seen a valid one does nothing.
//   - No pod is ever refused, and no key that a pod has is changed.
//   - Each replica reports the version that it applies in a Lease, whose renewals are its only requests when idle.
//
// # The pod webhook and the backfill
//
// In `--controllers`, `podmeta-admission` is the pod webhook, `podmeta-policy` rejects an invalid `config-podmeta`, and
// `podmeta` is the backfill. Both webhooks time out after 3 seconds and fail open. The pod webhook is called again if a
// later webhook changes the pod.
//
// Its registration follows the policy, and with `mode: "off"` there is none. The API server may still send it pods that
// it then skips: those of other schedulers, and those that only an `excludeNamespaceSelector` with several requirements,
// the operator `<` or `>`, or a list of over 256 items leaves out. While the policy enforces a label of `kueue.x-k8s.io`,
// the webhook is in the MutatingWebhookConfiguration `0-trimtab-webhook.NAMESPACE`, which is called before Kueue's.
//
// Selectors are read from ReplicaSets, StatefulSets, DaemonSets, Jobs and ReplicationControllers. For a custom resource
// that controls pods directly, `spec.selector` is read only if both processes may get it, which takes effect within a
// minute. Otherwise it is taken to have none.
//
// The backfill leaves terminating and finished pods alone. A patch applies only to the version of the pod that it was
// planned for, and a failed one is retried after 1 second, doubling to 5 minutes. An annotation over 256 bytes is not
// cached, and costs a request for each reconcile if the policy reads it.
//
// Each replica reports its policy's version in a Lease labelled `trimtab.dev/podmeta-replica`, and counts as dead after
// 30 silent seconds. `trimtab podmeta wait` still waits for a pod with no fresh Lease while it is Ready or under 30
// seconds old. It needs `list` on Leases and pods in the system namespace and, without `-f`, `get` on the ConfigMap. A
// webhook replica reports a version only once it has written the registration for it.
//
// # Pod metadata metrics
//
//   - `trimtab_podmeta_conflicts_total`, by `rule`: values whose sources disagree.
//   - `trimtab_podmeta_legacy_labels_total`, by `rule` and `label`: values that came from a legacy label.
//   - `trimtab_podmeta_withheld_total`, by `rule` and `reason`: missing keys that were not safe to fill in.
//   - `trimtab_podmeta_filled_total`: pods that were changed.
//   - `trimtab_podmeta_policy_info`, by `version`: always 1. The version is `none` without a policy.
//
// The controller counts a finding once for each pod, and again after a restart or a change of leader. It misses a pod
// that finishes before it is reconciled. The webhook counts each call that is not a dry run, so a reinvocation can
// count a finding twice. Both can count the same pod: select one with the `controller` label.
//
// With `-o json` or `-o yaml`, `trimtab podmeta explain` gives one document for each pod. `values` maps every rule to
// `{"value", "source", "conflicts": [{"source", "value"}]}`, where the value is empty when unresolved. Beside it are
// `object`, `mode` and `fill`, and where they apply `skipped`, `withheld` and `warnings`.
package podmeta
