// Package v1alpha1 holds the kinds of trimtab.dev/v1alpha1.
//
// Every limit stated here is part of the CRD's schema, so the API server
// enforces it with no webhook running. Status has Knative's duck shape.
//
// +k8s:deepcopy-gen=package
// +groupName=trimtab.dev
package v1alpha1
