// Package conversion converts a custom kind between its API versions, with typed functions.
//
// [Define] takes pairs of versions, made by [Between]. The process that hosts the definition serves it beside its
// admission handlers, and keeps the CRD's conversion webhook and caBundle up to date. A table serves it to its rows, and
// checks that random objects survive a round trip. [CopyMatching] copies the fields that two versions share, and
// [Stash] and [Unstash] carry one through a version that lacks it.
//
// After the storage version has changed, [Migrate] rewrites the stored objects so that the old version can be removed.
//
// # Serving
//
// A conversion is served at /convert, and a review can have 256 MiB. A cache may need the conversion, and a Service
// leads only to a ready pod, so a process that converts becomes ready without waiting for its controllers' caches. It
// waits at most 30 s for its handlers'. A process that is registered by URL leaves its URL in the CRD when it exits,
// since the API server would otherwise drop fields. Requests that need a conversion then fail until a process runs
// again.
//
// A migration starts 5 s after the CRD last changed. Its writes pass through admission, so an object that a handler
// denies blocks it, and is named in the log.
//
// # Round trips in tables
//
// A table takes 12 seeded random objects from each version to each other and back, through the pruning and defaulting
// of both schemas. They follow the Go types and the CRD's enums, patterns and bounds. A value that the schema or the
// first conversion refuses is left out. To get past a field that no random value fits, such as a cron schedule, the
// check builds on the objects in the rows. Fields with a JSON form of their own are filled only if they are times,
// durations, quantities, IntOrString or raw JSON.
package conversion
