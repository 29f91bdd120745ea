// Package caches runs the informers of one process, and knows who depends on what in them.
//
//   - Only informers that somebody uses are started, and equal ones are shared.
//   - A cache that was started on demand stops once nothing has depended on it for a while.
//   - A [Reader] is woken by any change to what it last read, at a cost that does not grow with the number of readers.
//   - A [Barrier] tells when the caches show a set of writes.
//   - Replicas divide the memory, and no read is ever short because of that.
//
// # Sharding
//
// Two kinds of cache are sharded: a controller's children, and its own objects if nothing else reads that cache. All
// others are complete. So is every generated informer, whose lister can be read without this package knowing.
//
// A sharded cache watches every object. It holds those whose owner is in a bucket that the replica leads, and of any
// other only a stub: its name, its version and its owner label. At each point of the watch, every object is therefore
// either held or a stub. A list from the server fills a stub only with the very version that the stub stands for, and
// leaves any other version for the watch to deliver, so the two need no ordering.
//
// A read that a stub would match fills it first, or fails. Which objects are held thus affects only the cost, and
// nothing that is written on an object can hide it. Gaining a bucket fills its stubs with the same lists that show
// the caches to have caught up, and losing one turns its objects into stubs.
//
// A list for few owners selects their children on the server, by label. The watches are not filtered. No label names
// a bucket, since that would rewrite every object when the number of buckets changes. Kubernetes' shardSelector, which is
// alpha in 1.36, hashes an object's own UID or namespace, so it can follow neither a key nor an owner.
package caches
