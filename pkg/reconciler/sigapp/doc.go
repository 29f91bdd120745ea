// Package sigapp serves app.k8s.io/v1beta1 Applications in place of the controller of kubernetes-sigs/application.
//
//   - It adopts nothing that the old controller would not have, so switching never widens what a delete destroys.
//   - It adopts only in the Application's namespace, and only what that namespace is allowed to delete.
//   - It deletes nothing. On a component it changes only ownerReferences, and only of the version that it judged.
//   - Its CRD is optional: without one the process is ready, and the controller starts when one is installed.
//
// # app.k8s.io ownerReferences
//
// A component is adopted only if it is in the Application's namespace, is not being deleted, has no controller of its
// own, and kubernetes-sigs/application resolved its entry. There, a group that starts with `v` or `V` and a digit meant
// the core group; otherwise everything from `/` on was dropped and the rest had to match exactly. Events are never
// adopted. Permissions that are given by `resourceNames` are checked for the first 100 components. An existing
// reference is:
//
//   - kept on a component that may not be adopted;
//   - removed, whoever added it, with `addOwnerRef` off or on an object whose labels or kind no longer match, unless it
//     says `controller: true`;
//   - removed from a cluster-scoped object, one in another namespace, and the Application itself;
//   - replaced if it names an earlier Application of the same name, and the garbage collector has not reached the
//     object;
//   - left to the garbage collector if its Application no longer exists.
//
// To find references, the controller watches the metadata of every kind but Events while any such Application exists.
//
// `KindsResolved` names the entries of `componentKinds` that were left out. `Adopted` says whether the references are
// as the spec asks. Neither affects `Ready`. The reasons of `Adopted` are:
//
//   - `AdoptionNotAllowed`: grant the `default` ServiceAccount `delete`, or use `--adopt-namespaces`.
//   - `ControllerForbidden`: the ClusterRole `trimtab-owner-references` is missing.
//   - `ReleaseHeld`: the object's other owners are all being deleted, so releasing it now would lose it.
//   - `PatchFailed`: the server refused a change, which is retried.
//   - `EmptySelector`, `InvalidSelector`: nothing is selected.
package sigapp
