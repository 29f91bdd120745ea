// Package binding is the controller of ApplicationBindings.
//
//   - A binding acts as its Application's present ServiceAccount, or with its Targets' credentials.
//   - A pinned binding ignores later edits of the Application's components and of their definitions.
//   - Without its Application, its revision or its Placement, a binding changes and prunes nothing.
//   - While nothing changes it makes no request and logs nothing.
package binding
