// Package demo holds the manifests that `trimtab demo` applies. They work with kubectl too, in this order.
//
// It is a package only so that they can be embedded, and is outside the compatibility promise.
package demo

import _ "embed" // For the manifests.

var (
	// Before is applied before the controllers start.
	//go:embed 1-before.yaml
	Before []byte
	// Shop is an Application whose Deployment cannot start.
	//go:embed 2-shop.yaml
	Shop []byte
	// Sites is a definition, and two Applications that use it.
	//go:embed 3-sites.yaml
	Sites []byte
	// Environments is an Application with a binding for staging and one for production.
	//go:embed 4-environments.yaml
	Environments []byte
	// Pod has only legacy labels.
	//go:embed 5-pod.yaml
	Pod []byte
)
