// Package release renders components with what they need from a cluster, and does for a chart's instance what Helm does
// for a release: it counts revisions, keeps generated values, installs crds/ and runs hooks.
//
//   - A generated value is stored, in a Secret beside the owner, before any object has it.
//   - A hook runs once for its event, wherever the controller is interrupted.
//   - Everything in the destination is read and written with the instance's own permissions.
//   - An instance that already runs is taken over with no hook, no restart and no new password.
//   - A chart that looks up its own objects settles.
//
// Delivery calls [Site.Render], then [Release.Prepare] before it applies the objects and [Release.Finish] after. For an
// instance that it no longer renders, it calls [Release.BeforeRemoval] and [Release.AfterRemoval].
//
// # Chart hooks
//
// A `pre-` hook waits for the component's `dependsOn`, and holds all of its objects. A `post-` hook starts once those
// are applied, healthy or not, as without Helm's `--wait`, and holds the components that depend on this one.
//
// During traffic steps, `crds/` and the `pre-upgrade` hooks come before the canary, and the `post-upgrade` hooks after
// its promotion. If a canary is rolled back after a hook has started, the rollback hooks run. A chart that the primary
// lacks is installed with the canary. Unlike in Helm:
//
//   - A Job or a Pod that takes over five minutes, or its `activeDeadlineSeconds` if that is longer, is reported but
//     still waited for. Only from then on does an edit replace one that is running.
//   - No delete hook runs if the chart's workload stays, as when a component is renamed.
//   - A hook does not replace an object that no hook made, and `before-hook-creation` deletes no claim, volume or
//     Namespace.
//   - What hooks leave behind is deleted with the component, except for those kinds, CRDs, Secrets, objects to `keep`
//     and the objects of `post-delete` hooks. Until then it is neither repaired nor listed as a member.
//   - A Job gets its `ttlSecondsAfterFinished` only once it has succeeded.
//
// # Chart lookups
//
// A read that is not allowed reports `Forbidden`, and a kind that is not served has no objects. `resourceVersion` and
// `managedFields` are left out. A chart can make 100 different lookups that find 4 MiB, and is rendered up to 12 times
// to answer those that depend on each other.
//
// A chart sees its own objects as they are if it would then leave them so, which keeps a password that is rotated by
// hand. Otherwise it sees them as they were before the current revision, as it would under Helm. So "create it unless
// it exists" settles.
//
// # Chart CRDs
//
// The objects of `crds/` are created before any hook, and again if they are deleted. An install or upgrade updates
// those that an older version of the same chart made, and those of the same version if no field or version is lost. A
// CRD that another chart or installer made is left alone. Traits do not reach them, or hooks.
//
// # The release Secret
//
// It has no ownerReference, and can hold 1 MiB, compressed. The controller deletes it after the last hook. It stays if
// the owner's objects are orphaned: delete it with them, or an Application of that name carries on from there. An
// instance that runs and has no such Secret is taken over as it is.
//
// An owner counts these Secrets in its annotation `releases.trimtab.dev/count`. One that is restored or copied, also
// into another namespace, changes nothing until they are all there, or the annotation is removed.
package release
