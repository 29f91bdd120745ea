// Package membership finds the objects that an Application selects, and their health, for both Application APIs.
//
//   - Every read is from a cache and is tracked, so an Application is reconciled exactly when its answer may differ.
//   - Caches hold identity, labels, owners and a verdict on health. They never hold data, a spec or annotations.
//   - Outside an Application's namespace nothing is read unless its ServiceAccount may list it.
//   - An answer is never given from a cache that is still filling, and one broken API affects only its own kinds.
//   - Nothing is written.
package membership
