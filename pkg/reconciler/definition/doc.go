// Package definition is the controllers of ComponentDefinitions and TraitDefinitions.
//
//   - A definition is Ready if it compiles.
//   - Each change of its spec is stored as a version that never changes, and that is kept while anything pins it.
//   - It is not removed while an Application or a binding resolves to it, and works until it is.
package definition
