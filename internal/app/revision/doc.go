// Package revision keeps immutable copies of what Applications and bindings are rendered from, and of the versions of
// definitions, in StoredRevisions.
//
//   - What one release stores, every later one opens. What a later one stores in a newer format is refused by name.
//   - Each change makes exactly one copy, numbered upward. A reconcile that changes nothing makes no request.
//   - An object that this package did not write is never changed, read as a revision or deleted.
//   - A pin names content, and never stands for any other.
//   - History is bounded, but never loses a copy that is pinned or in use.
//
// # Revision history
//
// Numbers only go up: returning to an earlier spec makes a new one. A restart makes none, and nor does an upgrade.
// Edits that come faster than the controller reconciles share a revision. An Application's labels and annotations count
// only if a definition in use mentions `appLabels` or `appAnnotations`.
//
//   - If the latest revision is deleted by hand, it is stored again under the next number.
//   - If a pinned one is deleted, or trimmed at the very moment that it is pinned, the binding reports
//     `RevisionNotFound`, and its objects stay as they are.
//   - If the name belongs to another StoredRevision, that number is skipped, up to 20 in a row.
//   - If the Application is deleted, its revisions go with it. A new one of that name starts at a number above any
//     revision that is left, or that a pinned binding ran. After `--cascade=orphan` it adopts the revisions and
//     continues.
//   - A name that would pass 63 characters is shortened with a hash.
//   - A revision over 8 MiB as JSON, or 1 MiB as stored, is `RevisionTooLarge`. One that is damaged, or in a later
//     release's format, is `RevisionUnreadable`.
//
// For a restore, an Application, a binding and a definition each record their latest number in the annotation
// `revisions.trimtab.dev/latest`, so one that comes back before its revisions gives their names to nothing else. A
// restored revision is not trimmed for an hour, since what pins it may be yet to come. A pinned binding whose
// snapshot is missing reports `RevisionNotFound` if a trait that it adds has changed since it was pinned.
//
// # Stored revisions
//
// Each is a StoredRevision in its owner's namespace, written as the controller, and labelled
// `revisions.trimtab.dev/kind` and `revisions.trimtab.dev/owner`. None is ever a member of an Application.
//
//   - `shop-v3` holds an Application's spec and its definitions, and goes by its ownerReference.
//   - `prod-snapshot-2` is a revision with a binding's overrides merged in. Two are kept besides those in use.
//   - `page-component-3` and `scaler-trait-1` are versions of definitions, and go by the definition's finalizer.
//
// `data` is `{"format": 1, "gzip": BASE64}`, and the payload is JSON. Whoever may write StoredRevisions in a namespace
// decides what its Applications render; the built-in `edit` and `admin` roles may not. A digest is not salted, so
// someone who sees a pin and knows all the rest of the spec can test guesses of a weak password.
//
// A revision that is found in a ControllerRevision is copied under the same name, and then deleted, when its owner is
// next reconciled. One whose owner is gone stays.
package revision
