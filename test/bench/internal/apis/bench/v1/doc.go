// Package v1 holds the custom resource that every contender reconciles.
//
// +k8s:deepcopy-gen=package
// +groupName=bench.trimtab.dev
package v1
