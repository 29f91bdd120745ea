// Package conversion converts a custom kind between its API versions, with typed functions.
//
// [Define] takes pairs of versions, made by [Between]. The process that hosts the definition serves it beside its
// admission handlers, and keeps the CRD's conversion webhook and caBundle up to date. A table serves it to its rows, and
// checks that random objects survive a round trip. [CopyMatching] copies the fields that two versions share, and
// [Stash] and [Unstash] carry one through a version that lacks it.
//
// After the storage version has changed, [Migrate] rewrites the stored objects so that the old version can be removed.
package conversion
