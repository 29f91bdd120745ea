// Package tree reads Applications of both kinds as trees of members, and draws them.
//
// It only reads. An Application is Ready only if its controller has said so of
// its present spec. Cycles, depth and the number of requests are bounded, and
// whatever is left out is said to be.
//
// # The output of trimtab status
//
// It shows what the controller last wrote, and asks no other cluster. A status that is missing or older than the spec
// is `Unknown`. An app.k8s.io status has no reasons, so its unready members are read with your permissions. A kind that
// you may not list is left out with a warning. Bindings and rollouts are shown only for the Applications at the top.
//
// It expands nested Applications to 8 levels and 10,000 members, reads at most 200 objects singly, and says where it
// stops. `--watch` and `--wait` outlast a restart of the API server. `--wait` needs at least one Application, and gives
// the first reading 15 seconds even if `--timeout` is shorter. Mermaid by default draws at most 500 edges.
//
// `-o json` and `-o yaml` give one object for a name, and otherwise a list, with these fields:
//
//   - `group`, `kind`, `namespace`, `name`: the object.
//   - `status`, `message`: `Ready`, `InProgress`, `Failed`, `Terminating` or `Unknown`, and the reason.
//   - `stale`: true if the status is missing or older than the spec.
//   - `componentsReady`, `descriptor`, `info`: as in the Application. Of `info`, only literal values are shown.
//   - `conditions`: other conditions that have something to add, as text.
//   - `members`, `unlisted`: one flat list of objects with these same fields, and how many more there are.
//   - `component`, `cluster`: of a member, what made it, and where.
//   - `clusters`: each cluster, with its `components`. The controller's own is `local`.
//   - `bindings`, `rollouts`: objects with these same fields.
//   - `revision`, `placement`, `progress`: the lines of those names, as text.
//   - `collapsed`: why a nested Application's members are not given.
package tree
