// Package objects is one client for any kind, with no generated code or scheme. It is for objects that are not
// children: use package children for those, and package watch for reads that should reconcile the key again.
//
//   - Every call goes to the API server. A write made with a reconcile's context is covered by read-your-writes.
//   - No call changes its argument, so an object from a cache can be passed as it is.
//   - A patch or a deletion never lands on another object of the same name, nor a patch on a newer version.
//   - A conflict satisfies errors.IsConflict. A reconcile that returns it is retried, and does not count as failed.
package objects
