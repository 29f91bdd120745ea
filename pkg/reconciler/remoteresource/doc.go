// Package remoteresource is the controller of RemoteResources.
//
//   - It changes only objects that it made, or that were handed over to it.
//   - It deletes only under the policy Manage, and never because a Placement is missing or contested.
//   - It never deletes a Namespace or CRD while another RemoteResource or a binding beside it has objects in that.
//   - Under ObserveOnly it writes nothing in the other cluster.
//   - Drift and health arrive by watch. No Secret's data reaches a status, an Event or a log.
//
// # Delivering a RemoteResource
//
// A manifest with no namespace goes into one named as the RemoteResource's own, and its `ownerReferences` are dropped.
// An object that already exists is not touched, even if it is another RemoteResource's, was orphaned earlier, or came
// through a second Target of the same cluster. Changing the policy from `Manage` deletes nothing. `OrphanOnDelete` adds
// `trimtab.dev/prune=disabled` to the object. Under `ObserveOnly` each object takes a watch of its own, and no Secret
// is sent.
//
// `status.clusters[].remote` is limited to 16 KiB a cluster and 256 KiB in all. Past that the largest fields are left
// out, and `truncated` is set. While a cluster is down, its health is `Unknown` and `remote` is the last one seen.
//
// # Remote Namespaces and CRDs
//
// Deleting the RemoteResource of a Namespace or CRD deletes that, guarded by the other RemoteResources and bindings
// beside it:
//
//   - While one of them has objects in it, the deletion waits and names them. `trimtab.dev/orphan=all` ends the wait
//     and leaves everything.
//   - If one of them has ever had an object in it that must stay (`OrphanOnDelete`, `ObserveOnly`, or
//     `trimtab.dev/prune=disabled` in the manifest), it stays for good. Remove its annotation `trimtab.dev/kept-for` to
//     let it be deleted again.
//
// # Sending Secrets
//
// Up to 32 Secrets are copied into the manifest's namespace with their type and data, but not their labels or
// annotations. Each takes a watch of its own. If a source is missing, its copy stays and the RemoteResource is not
// Ready. Two RemoteResources that send one Secret to one namespace need a different `remoteName` each. A
// service-account-token Secret arrives as `Opaque`, since the other cluster would delete or refill it, and still holds
// a credential for this cluster.
package remoteresource
