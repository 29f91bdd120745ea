// Package cue evaluates templates in KubeVela's dialect of CUE.
//
//   - A template sees its properties and its context as data, and can import only CUE's pure standard library.
//   - An error quotes nothing but the template's own text, the names of fields, and what the template put in errs.
//   - A [Cache] and all that comes from it belong to one goroutine at a time.
//
// # The context of a template
//
//   - `name`, `componentName`: the instance name.
//   - `namespace`: where the objects go.
//   - `appName`, `appLabels`, `appAnnotations`: the Application's.
//   - `appRevision`, `appRevisionNum`, `revision`: such as `"shop-v3"`, `3` and `"shop-web-v3"`.
//   - `componentType`, `traitType`: the definitions' names, with no version. Only a trait has the second.
//   - `cluster`: a Target's name, or `"local"`.
//   - `clusterVersion`: such as `{major: "1", minor: 36, gitVersion: "v1.36.3", platform: ""}`, and v1.36.0 where there
//     is no cluster to ask. It is cached for 10 minutes, and an upgrade does not by itself cause a new render.
//   - `parameter`: the properties as written, without defaults.
//   - `output`, `outputs.NAME`: in a trait, the objects as earlier traits left them, before default names and labels.
//   - `workflowName`, `publishVersion`, `replicaKey`: always `""`.
//
// Any other field is absent, so `context.config != _|_` is false.
//
// In `healthPolicy` and `customStatus`, `context.output` and `context.outputs` are the live objects of this definition,
// a Secret has no `data` or `stringData`, and `parameter` is the properties as written. `customStatus` also has
// `context.status.healthy`. A policy that reads a field that is not there yet is not healthy yet, and such a message is
// empty. Messages are cut at 1 KiB.
//
// # Checking properties
//
//   - A struct accepts only the fields that it declares, including those under an `if` that holds. To accept others,
//     add `...` or a pattern such as `[string]: string`. `{}` accepts any object. A field that the template reads by
//     name and declares nowhere is accepted too.
//   - A field with no `?` and no default is required, unless the template reads it only under an `if` that does not
//     hold, or tests it with `_|_`. One marked `name!:` is always required.
//   - `null` counts as absent where the schema does not allow it.
//   - `1.0` is `1`. Whole numbers stay exact at any size, and others are 64-bit floats.
//
// # The language
//
// A template can import CUE's standard library. `+` and `*` work on lists, as they did before CUE v0.11, if the
// template's text shows that an operand is a list: a literal, or a field declared as one. Otherwise use `list.Concat`.
// The old infix `div`, `mod`, `quo` and `rem` work too. An entry of `outputs` or `patchOutputs` whose `if` or `for`
// reads an absent field is left out.
package cue
