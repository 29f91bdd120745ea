// Package release frees objects from the app.k8s.io Applications that own them,
// so that deleting those Applications collects nothing.
//
// It deletes nothing, and changes only spec.addOwnerRef and the ownerReferences
// that carry a chosen Application's UID. Every write is conditional on the
// version that was read. A report without problems means that a complete pass
// over every kind, in every namespace, found no such reference.
//
// # When trimtab release is not safe
//
// It searches until no reference is left, whatever `componentKinds` says. If no controller confirms within
// `--controller-timeout` that `addOwnerRef` is off, it goes on with a warning. It releases what it can, names the rest
// and exits with 1 if:
//
//   - a kind cannot be listed, an aggregated API is down, or an object cannot be patched;
//   - the Application is being deleted, or vanishes meanwhile;
//   - all of an object's other owners are gone or being deleted, so that it would be collected, or none can be read;
//   - something keeps adding references or turning `addOwnerRef` on, such as the old controller or the tool that
//     applies the file.
//
// It needs `get`, `list` and `patch` on the Applications, `list` on every kind across the cluster, `get` and `patch` on
// the members, and `get` on their other owners. With the admission plugin OwnerReferencesPermissionEnforcement it also
// needs `delete` on the members. `--dry-run` only reads, so it does not find out whether you may patch. `-o json` and
// `-o yaml` give `{applications: [{namespace, name, turnedOff, unconfirmed, released}], problems}`.
package release
