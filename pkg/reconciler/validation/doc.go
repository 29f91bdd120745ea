// Package validation is the admission of Applications, bindings and definitions. It tells early what the controllers
// would report, and they check all of it again.
//
//   - Only a fault of the object itself refuses it. What is missing, broken or slow elsewhere is a warning.
//   - A delete, and an update that leaves the spec alone, are never refused.
//   - While the webhook is down, everything is admitted.
//   - It answers in time whatever a template does.
package validation
