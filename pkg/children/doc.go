// Package children makes the objects that a reconciler lists exist, and removes those that it no longer lists, in a
// cluster that has other writers.
//
//   - Each child gets an [Outcome], with the API error intact.
//   - A field is ours and is repaired, or another writer's and is left alone, or contested and is repaired with backoff.
//   - A child is pruned only because it left the list, and replaced only because its desired object changed.
//     PersistentVolumeClaims, PersistentVolumes, Namespaces and CRDs are retained even then, unless [PruneAnnotation] says otherwise.
//   - A Job runs once for each spec.
//   - Children go with their owner: by an ownerReference where one is legal, and otherwise by a finalizer.
//   - An object that belongs to someone else, or to no one, is left alone until it is handed over.
//   - A settled [Set.Sync] makes no request, and no call changes the owner or the objects that it is given.
//   - A Secret's data reaches no error, log or annotation, not even as a digest.
//
// The controller needs list and watch on each kind of child. Whoever writes them needs get, create, patch and delete.
//
// # Applying
//
// The field manager is the controller's name. A field that leaves the desired object leaves the live one, except that
// spec.replicas keeps its count. A field that someone else adds stays, unless it makes the object invalid, as
// rollingUpdate does beside the strategy Recreate. A changed field is repaired, if Kubernetes allows the way back.
// After five such changes, less than a minute apart, the child is [Contested], and repairs back off to one a minute.
// Repeated list keys and nulls mean what they do to kubectl create.
//
// A Job's spec is never repaired, and it gets its ttlSecondsAfterFinished once its result is recorded.
//
// # Pruning
//
// A sync prunes its own set, of one owner, in one cluster. Nothing is pruned until every listed child has been applied,
// nor if the owner has been edited meanwhile. A copy of a child is never pruned, nor one that has lost its label or
// that something else controls. A child keeps its UID when it moves to another API version or another set. Even with
// [PruneEnabled], a Namespace or CRD stays while it holds the owner or a child that stays.
//
// [PruneDisabled] works by removing the ownerReference. One that is added while the controller is down holds if the set
// has [Set.WithFinalizer], and the owner is not deleted with --cascade=foreground.
//
// # Adoption
//
// Adoption is refused while anything else controls the object. It takes over the previous installer's fields, so those
// that are not desired go, except for metadata, data keys and the fields of retained kinds. No annotation is needed if
// the controller ownerReference already names the owner, or for the children of an earlier owner of the same name. In
// another cluster that takes the restored owner's annotations.
//
// # What is stored
//
//   - On a child, the label owner.trimtab.dev/CONTROLLER has the owner's UID. The annotations trimtab.dev/child and
//     trimtab.dev/owner name the owner, the controller, the set and the child itself, and trimtab.dev/digest has sums
//     of what was last applied.
//   - On the owner, the annotation children.trimtab.dev/CONTROLLER is the inventory: each set's clusters, account,
//     kinds with their namespaces, and finished Jobs. It is limited to 64 KiB, about 1,500 pairs of kind and namespace.
//   - The ControllerRevision CONTROLLER-UID is a copy that outlasts kubectl replace, and shows after an outage whether
//     a deletion asked for orphans. Without permission for it, the controller logs a warning and keeps only the
//     annotation.
//
// Kinds that are given to [NewSet] need no inventory in the owner's namespace, so keep a kind there until its last
// child has been pruned. Likewise, sync a set with no objects before removing it from the code. A renamed controller
// does not recognise its children.
package children
