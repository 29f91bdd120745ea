// Package application is the controller of trimtab.dev Applications.
//
//   - Selected objects are never changed, owned or deleted. An Application with no components gets only a status.
//   - Components are written as the Application's ServiceAccount. One that does not render changes and prunes nothing.
//   - Of other namespaces and the cluster scope it reports only what that ServiceAccount may see.
//   - While nothing changes it makes no request and logs nothing.
package application
