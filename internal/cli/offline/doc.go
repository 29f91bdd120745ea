// Package offline renders Applications and bindings from files, with no cluster.
//
//   - It uses the controllers' own steps, so it gives what they would apply, less their ownership labels and annotations.
//   - It contacts nothing but the chart hosts that the caller allows.
//   - What is wrong with an Application or a binding is a [*Fault], which has its place in the input.
//
// # Rendering from files
//
// Types are looked up as in a cluster whose system namespace is `trimtab-system` or `vela-system`. Without `-n`, a
// definition that names no namespace serves every namespace. Of several versions in the input, `NAME` picks the last,
// `NAME@1.2.0` the one with that `spec.version`, and `NAME@v2-DIGEST` the one with that digest. A bare `NAME@v2` picks the
// one whose `status.latestVersion` says so, or else the second, with a warning.
//
//   - Every Application is at its first revision, and every unnamed `k8s-objects` entry is named after its present
//     position.
//   - A pinned binding is rendered from the Application in the input, with a warning. A type that `trimtab rollback`
//     has tied to a revision does not render.
//   - A chart is rendered as for an install, with its `crds/` before its objects and all its hooks after them.
//   - `propertiesFrom` reads the Secrets and ConfigMaps in the input. A value that is not there is a placeholder, with
//     a warning.
//   - A binding with a placement is rendered once, and no rollout is applied.
//   - A custom kind is taken to be namespaced unless its CRD is in the input or the output.
//
// Each component follows those that it depends on, and `-o json` gives one `List`. Two instances that make the same
// object are an error.
package offline
