// Package lint checks the kinds of trimtab.dev, and Applications of app.k8s.io, without a cluster.
//
// Fields are checked against the embedded CRDs, so the two cannot drift apart.
// Other objects in the input are never judged: they tell the scope of custom
// kinds, what a selector would match and what a type stands for. Findings come in
// the order of the input, and their codes are stable.
//
// # Lint codes
//
// `-o json` and `-o yaml` give a list of `{file, line, code, severity, message}`. These are errors:
//
//   - `empty-selector`: the selector is missing or empty and there are no components, so the Application has no
//     members.
//   - `cluster-scoped-owner`: `addOwnerRef` is on and `componentKinds` lists a cluster-scoped kind, however its group
//     is spelled. A custom kind is recognised if its CRD is in the input.
//   - `unknown-kind`: the core, `apps`, `autoscaling`, `batch`, `policy` or `trimtab.dev` group is given with a kind
//     that does not exist.
//   - `unknown-field`: the CRD has no such field.
//   - `missing-field`: a required field is absent, or `componentKinds` lists nothing.
//   - `invalid-value`: a value has the wrong type, breaks a limit or rule of the CRD, or is not a valid name, label,
//     operator, `apiVersion` or `kind`. Or a rendered object has a name that its kind does not allow.
//   - `unexpanded-variable`: `$(X)`, `${X}`, `$X` or `{{ X }}` is left in a name, label, selector or version.
//   - `duplicate-name`: two components share a name or an instance name, or make the same object, or one component has
//     two overrides.
//   - `invalid-dependency`: `dependsOn` names no component, or closes a cycle.
//   - `invalid-override`: an override matches no component, or its trait is ambiguous or cannot be disabled.
//   - `invalid-properties`: a property is wrong, missing or unknown.
//   - `invalid-template`: a definition does not compile, or does not evaluate for a component.
//   - `render-fails`: a template refuses, a trait does not apply, or a limit is passed.
//
// These are warnings, unless they say otherwise:
//
//   - `group-spelling`: a group is written as `core`, `v1`, `apps/v1` or `rbac`, or is the wrong one. It is an error if
//     the meaning is unclear, and always in a Trimtab Application.
//   - `kind-spelling`: a kind is plural or in the wrong case. It is an error in a Trimtab Application.
//   - `null-value`: a value is null. It is an error in a list, in a required field, and inside a selector, where
//     dropping it widens the match.
//   - `duplicate-key`: a map repeats a key, so the earlier value is lost.
//   - `type-spelling`: a type is unknown, and differs from a known one by a typing slip.
//   - `selector-matches-nothing`: no object in the input could be a member.
//   - `kind-not-listed`: a namespaced object in the input matches an app.k8s.io selector, but `componentKinds` leaves
//     its kind out.
//
// The last two are skipped for an Application with components. An object with no namespace is taken to be in the right
// one. A document whose fields have an error is not rendered, so fixing it can bring further findings.
package lint
