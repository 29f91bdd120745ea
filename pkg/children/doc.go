// Package children makes the objects that a reconciler lists exist, and removes those that it no longer lists.
//
//   - Children are written by server-side apply. A field that leaves the desired object leaves the live one, fields
//     that others set stay, and drift in ours is repaired on the watch event.
//   - A settled [Set.Sync] makes no request, and a restart rewrites nothing.
//   - A sync prunes only its own set, of one owner, in one cluster, and only once all that it lists exists. What it
//     deletes carries the owner's UID, and has not changed since it was judged.
//   - Children go with their owner: by an ownerReference where one is legal, and otherwise by a finalizer.
//   - An object that belongs to someone else, or to no one, is left alone until it is handed over.
//   - A Secret's data reaches no error, log or annotation, not even as a digest.
//
// The controller needs list and watch on each kind of child. Whoever writes them needs get, create, patch and delete.
package children
