// Package scaffold writes a controller's repository, and adds kinds, versions and webhooks to one.
//
//   - Names are checked before anything is written, and a failure removes what had been.
//   - No existing file is replaced. [Add] inserts entries into the main file, and a marker above the stored version of a
//     kind that gains a second. Otherwise it changes only what the repository's generators own.
//   - [New] runs no generator. It writes, byte for byte, what the pinned ones would: the templates under
//     templates/generated, and the module files, are their output for stand-in names. After raising a dependency or
//     changing a type's template, run go generate here.
//
// # Names for trimtab new and trimtab add
//
//   - `--module` is a Go module path of up to 200 characters. Its last element names the process and its namespace, as
//     in `website-controller`.
//   - `--group` is a domain name with a dot, outside `k8s.io` and `kubernetes.io`. Its first label names the Go
//     package, without hyphens, and with `api` added where that would clash.
//   - `--version` has the form `v1`, `v1beta2` or `v2alpha1`.
//   - `--kind` has 2 to 59 ASCII letters and digits, starts with a capital and does not end in `List`. It must not
//     clash with Go, YAML, Kubernetes or the generated code, as `Type`, `Null`, `Status` and `Resource` do.
//   - `--plural` is a DNS label. The default is the regular English plural: `policies`, `ingresses`, `settings`, but
//     `persons`.
package scaffold

//go:generate go run ./refresh
