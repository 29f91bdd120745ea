// Package helm renders charts with Helm's engine, in this process.
//
//   - It touches no file and no network. What a chart wants to know of a cluster, it asks the caller for: see
//     [render.Chart.Incomplete].
//   - A value that was generated for a field is used for that field again, whatever else in the chart has changed.
//   - Every error is a [render.Error] that names the component or the definition, and all the problems that were found.
//
// # Rendering a chart
//
//   - `values.schema.json` checks the merged values, subcharts included. Errors name the path and what was expected,
//     never the value. A `$ref` to a URL or a URN allows anything, since nothing is fetched.
//   - Subcharts must be in the archive. Conditions, tags, aliases, globals and `import-values` work.
//   - `helm.sh/resource-policy: keep` becomes the annotation `trimtab.dev/prune: disabled`.
//   - `.Capabilities` also has the APIs of the chart's `crds/`.
//   - `.Release.Revision` starts at 1 with the install, and counts each change of the chart or its values. Traits do
//     not count. After the install, `IsUpgrade` is true.
//   - `fail` and `required` give the reason `RefusedByTemplate`. Values of four characters or more are blanked in the
//     message, unless the chart has transformed them.
//   - A `List` gives its items. `NOTES.txt`, test hooks, unknown hooks and empty documents give nothing.
//   - So that a render can be repeated, `keys` and `values` are sorted, dates are in UTC, and `getHostByName` gives an
//     empty string.
//   - A library chart, `apiVersion: v3` and a schema's `$ref` to a file fail with `InvalidChart`. One message lists a
//     chart's problems, up to ten of each kind.
//
// The workload that traits patch is the chart's first Deployment, StatefulSet or DaemonSet by file name, or else its
// first Job or CronJob, or else a subchart's.
//
// # Generated values
//
// A value belongs to the field that it fills, so a new version of the chart can add, move or lengthen its calls. If
// none is stored for a field and the live object has one, that is kept. A value that cannot be recognized in any field,
// because it is under 8 characters or is transformed other than by `b64enc`, `upper`, `lower`, `trunc` or `sha256sum`,
// belongs to its position in its file. A certificate is generated again when its names or its authority change, and a
// hash when its input changes. The time that a render's first 16 keys take does not count against `render-cpu-time`.
package helm
