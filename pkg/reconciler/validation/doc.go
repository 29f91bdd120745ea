// Package validation is the admission of Applications, bindings and definitions. It tells early what the controllers
// would report, and they check all of it again.
//
//   - Only a fault of the object itself refuses it. What is missing, broken or slow elsewhere is a warning.
//   - A delete, and an update that leaves the spec alone, are never refused.
//   - While the webhook is down, everything is admitted.
//   - It answers in time whatever a template does.
//
// # Admission
//
//   - An Application is refused for a wrong, missing or unknown property, a trait that is not allowed, a cycle, an
//     unknown `dependsOn`, a repeated instance name, or a ServiceAccount that the operator does not allow. It gets a
//     warning for an unknown definition or version, a broken or slow template, a chart that is not at hand, a fault in
//     a component or a ServiceAccount that the update leaves alone, and a binding whose overrides no longer fit.
//   - A binding is refused for an override that matches nothing, the same faults in a component that it overrides, or a
//     pin that is not named like a revision of its Application. It gets a warning for an Application or a revision that
//     does not exist, a fault in a component that it leaves alone, and a `null` that kubectl has dropped.
//   - A definition is refused for CUE that does not compile. It gets a warning for any fault of a chart, a reused
//     `spec.version`, and deletion while in use.
//
// A `bindingsOnly` Application may be incomplete: a missing property or a template's `errs` then refuses the binding
// instead. Templates get 6 of the webhook's 10 seconds. The webhook cannot read Secrets, so the properties of a chart
// with `secretRef` are checked only when it is rendered.
package validation
