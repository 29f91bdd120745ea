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
package children
