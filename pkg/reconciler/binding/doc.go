// Package binding is the controller of ApplicationBindings.
//
//   - A binding acts as its Application's present ServiceAccount, or with its Targets' credentials.
//   - A pinned binding ignores later edits of the Application's components and of their definitions.
//   - Without its Application, its revision or its Placement, a binding changes and prunes nothing.
//   - While nothing changes it makes no request and logs nothing.
//
// # Conditions of a binding
//
// `Ready` needs `ComponentsApplied` and `MembersReady`. With these reasons the binding changes and prunes nothing, and
// its status goes on describing what runs. Only a rollout that is under way continues, so that it can still be aborted.
//
//   - `ApplicationNotFound`, `NoComponents`: the Application does not exist, or has never had components. If it is
//     created again, an unpinned binding follows the new one.
//   - `RevisionNotFound`, `PinNeedsDigest`: the pin names no revision, or no content.
//   - `InvalidOverride`, `DefinitionNotFound`: the overrides do not fit, or a type names nothing.
//   - `NotPlaced`: the Placement does not exist, or has picked no Target. A rollout waits too.
//
// The other reasons are an Application's. A Target that does not answer gives `ClusterUnavailable`, and delays no
// other. `status.clusters` has messages for the first 64 components.
//
// # Overriding a trait
//
// The type matches with or without its `@VERSION`, and one that has a version sets it. It is an error if it fits
// several of the component's traits, or if it disables one that the component lacks. An added trait comes last.
package binding
