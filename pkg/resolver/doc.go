// Package resolver turns a Knative Destination into an address: a URI as it is, a Service's host name, or the
// status.address of an object of any kind.
//
// It is Knative's own resolver, reading through package watch. So it needs no tracker: the key is reconciled again when
// the object that it refers to comes, changes or goes. The process needs list and watch on each kind that is referred to.
package resolver
