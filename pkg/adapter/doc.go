// Package adapter holds nothing itself. Its subpackages knative and controllerruntime run other frameworks' controllers
// in a Trimtab process, and its tests hold both to the same guarantees on a real control plane.
package adapter
