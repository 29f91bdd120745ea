// Package application is the controller of trimtab.dev Applications.
//
//   - Selected objects are never changed, owned or deleted. An Application with no components gets only a status.
//   - Components are written as the Application's ServiceAccount. One that does not render changes and prunes nothing.
//   - Of other namespaces and the cluster scope it reports only what that ServiceAccount may see.
//   - While nothing changes it makes no request and logs nothing.
//
// # Members
//
// Without `kinds`, the kinds are inferred: all that can be listed and watched, CRDs installed later included. Events,
// Leases, Endpoints, EndpointSlices and ControllerRevisions count only when `kinds` names them. An object that a member
// controls, directly or through others, is not counted again, so a Deployment stands for its ReplicaSets and Pods. An
// Application, Trimtab's or app.k8s.io's, can be a member, though never of itself. In a cycle, each is Ready when
// everything else that the cycle reaches is ready.
//
// Outside its namespace, what an Application reports about a denial depends on RBAC alone, so it reveals nothing of
// what exists there. If its account may list only some of the inferred kinds, as with the role `view`, those count, and
// `MembersVisible` is True and names the rest. If it may list none, or not all that `kinds` names, the reason is
// `AccessDenied`. A change to RBAC takes effect at once. The answers of other authorizers are cached for 10 minutes,
// and are asked again at the next reconcile after that.
//
// If an aggregated API is down, or a custom kind cannot be listed for 10 seconds, members of that kind stay in the
// status as `Unknown`. Applications that have none, and do not name the kind, mention it in `MembersVisible` and stay
// Ready.
//
// A kind is watched cluster-wide for as long as some Application needs it, and only each object's identity, labels,
// owners and health are cached. Secrets and ConfigMaps are requested as metadata only. A selector with no `matchLabels`
// or `In` expression cannot be indexed, and is checked on every event in its namespace.
//
// # Component names
//
// An instance name that is over 63 characters or has a dot is shortened with a hash, as is a long Application name in
// labels and templates. An object has one owner: if two Applications or bindings give one the same name, the second
// reports `ObjectExists`.
//
// An entry of `k8s-objects` that has no `metadata.name` is named after its position when it first appears, and keeps
// that name when other entries are added, removed or moved. One that returns as a stored revision has it, as in a
// rollback, gets its name back. An edit that both changes entries of a kind and adds, removes or moves others of that
// kind is refused as `AmbiguousEdit`. Make it in two steps, or give the entries the names that their objects have.
//
// # Property sources
//
// The sources of `propertiesFrom` are in the Application's namespace, even for a binding that delivers elsewhere. Maps
// are merged in order, and `properties` over them. An override's sources come after the component's, and its
// `properties` replace the component's entry for that `path`. If a definition's status message quotes a rendered
// Secret's value, or a property that is part of one, that is blanked if it has 4 characters or more.
//
// # Order of changes
//
// If a dependency fails later, the dependent keeps running and its drift is still repaired, but an object of it that is
// deleted is not recreated until the dependency recovers. While any component waits, nothing is pruned. An object whose
// `observedGeneration` is behind is never healthy, nor is an HTTPRoute with `Accepted=False` or `ResolvedRefs=False`.
//
// The order of removal is recorded on the objects, in labels that begin with `depends-on.trimtab.dev/`. There is no
// order when Kubernetes deletes the objects itself: with `--cascade=foreground`, with their namespace, or when the
// ServiceAccount may no longer delete them.
//
// An old object may hold something that its successor needs. A Service's node port or cluster IP is handed over once
// the other new objects are healthy, with a moment's gap. For a name, a host, a host port or a claim, the message names
// the old object and gives the command that deletes it. When `bindingsOnly` is set, the Application's own objects keep
// serving until it has a binding, and all its bindings are Ready.
//
// # Conditions of an Application
//
// `Ready` needs `MembersReady`, `MembersVisible` and, with components, `ComponentsApplied`. The reasons of
// `MembersReady` are:
//
//   - `EmptySelector`, `InvalidSelector`: the selector cannot be used. With components it may be left out.
//   - `NoMembers`: nothing matches.
//   - `NoBindings`: `bindingsOnly` is set, and there is no binding.
//   - `MembersNotReady`: the message names the worst member.
//
// Those of `MembersVisible` are:
//
//   - `AccessDenied`: the ServiceAccount lacks the permission in the message.
//   - `ControllerForbidden`: the controller may not watch a kind.
//   - `KindNotServed`, `KindClusterScoped`, `APIUnavailable`: an entry of `kinds` is not served, needs `clusterScoped`,
//     or its API does not answer.
//
// `ComponentsApplied` is True once the desired revision is applied in full. Otherwise its reason is:
//
//   - `DefinitionNotFound`: a type names no definition.
//   - `InvalidProperties`, `InvalidTemplate`, `RefusedByTemplate`, `TraitNotAllowed`, `PatchFailed`, `InvalidChart`,
//     `RenderLimitExceeded`: a component does not render.
//   - `InvalidDependency`: `dependsOn` names no component, or has a cycle.
//   - `AmbiguousEdit`: it cannot be told which unnamed `k8s-objects` entry is which.
//   - `DuplicateName`: two components have one instance name, or make the same object.
//   - `RevisionNotFound`, `RevisionTooLarge`, `RevisionUnreadable`: the revision cannot be found, stored or read.
//   - `ServiceAccountNotFound`, `ServiceAccountNotAllowed`, `Forbidden`: the account is missing, is not among the
//     operator's `service-accounts`, or lacks a permission.
//   - `ControllerForbidden`: the controller may not impersonate the account, or watch a kind.
//   - `NamespaceNotFound`, `KindNotServed`: an object's namespace or CRD does not exist. Neither is created unless a
//     component makes it.
//   - `NamespaceTerminating`: the owner's namespace, or an object's, is being deleted.
//   - `ObjectExists`: the name is taken. The message says how to hand the object over.
//   - `PropertiesNotFound`: a source of `propertiesFrom` does not exist, or lacks its key.
//   - `WaitingForHook`, `HookFailed`, `HookTimedOut`, `WaitingForCRDs`, `CRDFailed`, `InvalidReleaseState`,
//     `ReleaseNotRestored`: a chart's hook, CRD or
//     release Secret blocks it.
//   - `ObjectRejected`: the server refuses an object.
//   - `ApplyFailed`, `RenderUnavailable`: a quota, a server or a chart repository failed.
//   - `Contested`: another field manager keeps changing a field back.
//   - `WaitingForDependencies`, `Moving`, `Deleting`, `Progressing`: work is under way.
//   - `Suspended`: a change waits for `trimtab resume`.
//   - `HeldByRollout`: an ApplicationDeployment has not finished, or has rolled back.
//   - `RolledBack`: an ApplicationDeployment rolled the desired revision back, and has since been deleted.
//
// `ApplyFailed`, `RenderUnavailable` and refusals that can end by themselves, such as a webhook's, are retried with
// backoff. For the others the Application is reconciled again when the cause changes.
package application
