// Package sandbox renders in worker processes, and remembers the results.
//
//   - A worker is this executable, entered from this package's init. It has no environment, can open no file or socket,
//     and ends when its parent does.
//   - A template that takes too much time or memory, or writes too much, fails its own request with
//     [render.LimitExceeded]. Definitions that have done so share one worker, and leave the rest to the others.
//   - Namespaces take turns, and one with slow templates leaves a worker for the others.
//   - A request that was answered before costs a digest and no worker.
//   - A chart's bytes must not change once they have been passed in.
//
// # Render limits
//
// These are keys of the ConfigMap `config-applications`. A change takes effect at once, and the command line uses the
// defaults.
//
//   - `render-cpu-time`, `5s`, from `100ms` to `1m`: the processor time of one render. Waiting on a busy machine does
//     not count. A worker that does not answer in a minute, or twelve times this if that is longer, is ended, and the
//     render is retried with backoff.
//   - `render-memory`, `256Mi`, from `64Mi` to `16Gi`: one worker's memory, of which its stack may take a quarter. A
//     worker can overshoot by about half, so a container needs 768 MiB for the default workers, beside its own use.
//   - `render-output`, `8Mi`, from `1Ki` to `256Mi`: one component's objects, as JSON.
//   - `render-objects`, `500`, from 1 to 10,000: their number.
//   - `render-workers`, `2`, from 2 to 64: the workers of one process. Each uses one core.
//   - `render-cache`, `48Mi`, from `1Mi` to `16Gi`: the remembered results.
//
// A component is rendered again only when its definitions, chart, properties, context or limits change, or what a chart
// reads of its cluster. The revision, labels, annotations and cluster count only if a template mentions them. Any use
// of the word `context` other than `context.FIELD`, even in a comment, counts as a mention of all.
//
// `trimtab_render_cache_hits_total` counts the requests that the cache answered, and `trimtab_renders_total` the
// others, with a `result` of `success`, `invalid`, `limit`, `deferred` or `error`. Their `operation` is `compile`,
// `check`, `render`, `chart` or `judge`.
//
// # Render workers
//
// A worker is the running executable, started again as `trimtab-render-worker`. It ends after a minute of idleness,
// when it holds over half of `render-memory`, or with its parent. On Linux, on amd64 and arm64, seccomp denies it every
// system call that the Go runtime does not need, and the kernel bounds its memory. If the filter is refused, workers
// run without it and a warning is logged. On macOS a worker that runs as root can lift the limit on files, and none
// starts once the executable has been replaced.
//
// A namespace that already has a worker gets the last free one only if its previous render of the same definitions took
// under 100 ms. So N namespaces with slow templates need `render-workers` above N.
//
// A definition that exceeds the limit on time or memory is remembered for 10 minutes, so a retry does not spend the
// time again. Such definitions share a single worker, and a render that waits half a second for it is retried with
// backoff. That lasts an hour in the namespace where the limit was exceeded, and elsewhere until the definition next
// finishes a render. One that has never finished a render gets one worker at a time. A stream of different such
// definitions keeps one worker busy, which a ResourceQuota on `count/componentdefinitions.trimtab.dev` bounds.
package sandbox
