// Package kubeconfig turns a kubeconfig into a client configuration: with [Load] the operator's own, and with [Read] one
// that a tenant gave.
//
//   - Neither makes a request or writes a file, and neither falls back on localhost:8080.
//   - A kubeconfig that is named but unusable is an error, and never stands for a pod's own credentials.
//   - What Read returns runs no command and reads no file.
package kubeconfig
