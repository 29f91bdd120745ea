// Package uninstall removes Trimtab from a cluster, and leaves all that its Applications made.
//
//   - It deletes only Trimtab's CRDs, the objects of those kinds, and what config/ and the processes installed. It never
//     deletes a namespace, and never contacts a Target.
//   - Nothing is released while a process holds a Lease, and no owner is deleted before a complete pass over every kind has
//     found no reference to one. Each is then deleted with orphan propagation, which covers a reference that came later.
//   - No owner is deleted while it has one of Trimtab's finalizers, so a controller that comes back cleans up after none.
//   - The kinds are closed to new objects before they are emptied, so a CRD takes nothing with it.
//   - It keeps no state: after an interruption at any point, another run finishes the work.
//
// # The steps of trimtab uninstall
//
//  1. It searches every kind, and has the server check each change as a dry run. After a question, it does so again.
//  2. It deletes the Deployments, and waits until their pods have gone and no process holds a Lease.
//  3. It adds a rule to the CRDs that refuses new objects, so that none comes too late to be saved.
//  4. It removes the references and Trimtab's finalizers, until a whole pass finds none, and deletes the roles.
//  5. It saves your objects and deletes them with orphan propagation. This goes at the garbage collector's pace, so
//     raise `--timeout` for thousands of objects.
//  6. It deletes the admission policies that guard the CRDs, and then the CRDs.
//
// With `-o json` or `-o yaml`, the plan has the lists `objects`, `installation` and `released`, and if they are not
// empty, `remote`, `warnings` and `problems`. It changes nothing, and exits with 1, if:
//
//   - a kind may not be listed, or the server refuses a write;
//   - an aggregated API does not answer: fix it, or if no Application has objects in its group, give `--skip-group`;
//   - an object's other owners are all being deleted, so that it would be collected: remove their references from it;
//   - a rollout is under way: let it finish, or abort it;
//   - a controller or webhook runs outside the Deployments: stop it. A killed one's Lease is waited out, which takes 30
//     s with the default flags;
//   - a CRD of `trimtab.dev` is unknown: use the `trimtab` of the installed release.
//
// It stops part way if something puts references, finalizers or CRDs back or starts the controller again, or if another
// program's finalizer holds one of your objects. A controller that runs with `--leader-elect=false` and without
// `podmeta` holds no Lease, and is noticed only in step 4, so stop it yourself. If it has permissions of its own, a
// reference that it writes just as the owner goes has that workload collected.
//
// To keep Trimtab after an interruption, wait until no object of its kinds is being deleted, and reinstall. Applying
// the CRDs removes the rule of step 3; a server-side apply needs `--force-conflicts` for that. If there is no saved
// file, no object of yours has been deleted.
//
// # The saved file
//
// It is a YAML stream of your objects, without status, finalizers or ownerReferences, and keeps each Placement on its
// clusters. An annotation keeps an owner whose rollout was unfinished or rolled back at its stable revision.
// The file's `# Installation:` comment lists the UIDs of the CRDs. A second attempt knows it by those and adds to
// it, and refuses any other file that exists. It holds properties and manifests as they are, so only its owner may read
// it.
//
// The saved file takes back the objects in Targets. With your own files, run the `kubectl annotate` commands that the
// plan prints. The canaries of an abandoned rollout are not taken back, and an existing route keeps its weights. An
// Application, binding or RemoteResource that you were already deleting is not saved, and what was left of its objects
// stays.
package uninstall
