// Package podmeta applies the policy in the ConfigMap config-podmeta to pods: [Webhook] to those being created, and
// [Controller] to those that exist. Every decision is made by the resolver, pkg/podmeta.
//
//   - Each request and each reconcile sees one whole policy. An invalid one is ignored, and a replica that has never
//     seen a valid one does nothing.
//   - No pod is ever refused, and no key that a pod has is changed.
//   - Each replica reports the version that it applies in a Lease, whose renewals are its only requests when idle.
package podmeta
