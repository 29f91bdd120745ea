// Package definition is the controllers of ComponentDefinitions and TraitDefinitions.
//
//   - A definition is Ready if it compiles.
//   - Each change of its spec is stored as a version that never changes, and that is kept while anything pins it.
//   - It is not removed while an Application or a binding resolves to it, and works until it is.
//
// # Versions of a definition
//
// The name is looked up first, and the version must then be one of that definition's. Built-ins have no versions.
// Twenty versions are kept, besides the present one and those pinned. If a spec changes and keeps its `spec.version`,
// the name stays with the earlier spec. The new one gets a number, a warning, and the reason `VersionTaken`.
//
// A pin's digest leaves out the namespace, and of a chart covers only the address. A bare number, such as `page@v3`,
// outlasts a restore, but in an empty cluster could be any content. Admission warns of one, with the type to write.
//
// A deleted definition that is in use reports `InUse` with its first five users. It is not held by a user that is
// itself being deleted or whose type has `@revision:`, nor while the system namespace is being deleted. To move its
// users to a system or built-in definition of the same name, delete it and remove its finalizer. Its versions then
// remain, and a new definition of that name continues them.
package definition
