// Package demo holds the manifests that `trimtab demo` applies. They work with kubectl too, in this order.
package demo

import _ "embed" // For the manifests.

var (
	// Before is applied before the controllers start.
	//go:embed 1-before.yaml
	Before []byte
	// Shop is an Application whose Deployment cannot start.
	//go:embed 2-shop.yaml
	Shop []byte
	// Pod has only legacy labels.
	//go:embed 3-pod.yaml
	Pod []byte
)
