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
package release
