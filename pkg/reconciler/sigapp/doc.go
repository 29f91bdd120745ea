// Package sigapp serves app.k8s.io/v1beta1 Applications in place of the controller of kubernetes-sigs/application.
//
//   - It adopts nothing that the old controller would not have, so switching never widens what a delete destroys.
//   - It adopts only in the Application's namespace, and only what that namespace is allowed to delete.
//   - It deletes nothing. On a component it changes only ownerReferences, and only of the version that it judged.
//   - Its CRD is optional: without one the process is ready, and the controller starts when one is installed.
package sigapp
