// Package v1beta1 holds the Application of app.k8s.io/v1beta1.
//
// It has the wire format of kubernetes-sigs/application, so it reads and writes
// objects under that project's CRD as well as under the one generated from
// here. The schema is as permissive as the original's: it checks types and
// required fields, and no values.
//
// +k8s:deepcopy-gen=package
// +groupName=app.k8s.io
package v1beta1
