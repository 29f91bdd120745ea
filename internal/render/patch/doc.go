// Package patch applies a trait's patch to an object, as KubeVela does.
//
//   - Without a strategy a patch unifies: it adds fields, and settles those that the object left open or only defaulted.
//   - A [Node] never changes, so a failed patch leaves nothing half done.
//   - An error names a path and never quotes a value.
//
// # Patch strategies
//
// Lists unify item by item and can grow: `[{...}, ...]` patches the first item, and `[...{...}]` every item. A comment
// above `a: b: c: value` belongs to `c`. It also counts in a CUE definition, a comprehension or any other field that
// the patch refers to. Above `patchOutputs: {...}` it holds for each output.
//
//   - `// +patchKey=name` merges items that have the same `name` and appends the others, in this list and those below
//     it. Keys can be several (`port,protocol`) or nested (`secretRef.name`). Items with no key unify by position, and
//     of two in the patch with one key the last counts. On a list of scalars, it appends those that are new.
//   - `// +patchStrategy=retainKeys` replaces the field. With `+patchKey`, it replaces the matching items.
//   - `// +patchStrategy=replace` replaces the list.
//   - `// +patchStrategy=open` merges, and the patch wins every conflict below the field.
//   - `// +patchStrategy=jsonMergePatch`, above `patch: {...}`, is RFC 7396, where `null` deletes.
//   - `// +patchStrategy=jsonPatch`, above `patch: {operations: [...]}`, is RFC 6902.
//
// After either JSON strategy, the object's defaults are fixed values to later traits.
package patch
