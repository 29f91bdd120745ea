// Package watch reads objects from caches, and makes reading the same as subscribing.
//
//   - Whatever a reconcile gets or lists through a [Lister], a [Value] or a [Setting] is a dependency of its key. A
//     change to it, its deletion or its later creation reconciles the key again.
//   - Each reconcile replaces the key's dependencies, and they go with its object.
//   - A read never reports an object absent because a cache has not synced, or lacks a CRD or a permission. It fails
//     with the cause, and the key is reconciled again when that is fixed.
//   - Objects are shared with every other reader, and must not be changed.
//
// Informers come from injection, or from [Typed], [Unstructured] and [Metadata]. Equal ones are shared in a process.
// One that is asked for in a constructor runs for good, and its controller waits for it. One that is asked for in a
// reconcile starts then, and stops 30 seconds after the last key that read it no longer does.
//
// # Caches that are not ready
//
// A read waits up to 2 s for a cache that a reconcile has just started. After that the reconcile ends, and the key is
// queued again when the cache has synced. If the CRD is missing, the error satisfies meta.IsNoMatchError, and if a
// permission is, errors.IsForbidden. An object that does not fit the informer's Go type also stops the cache, and is
// named in the log.
//
// A generated informer's own Lister is not tracked, and cannot return these errors. So if a reconcile asks for a
// generated informer that does not sync in time, its context is cancelled, its writes are refused, and it is retried.
//
// # Lists by label
//
// These need no [Index]. Each cache indexes up to 16 different sets of label keys, and further ones scan their
// namespace. A reconciler that lists hundreds of kinds by one selector saves memory with a [Group].
package watch
