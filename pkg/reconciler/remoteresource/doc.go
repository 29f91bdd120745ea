// Package remoteresource is the controller of RemoteResources.
//
//   - It changes only objects that it made, or that were handed over to it.
//   - It deletes only under the policy Manage, and never because a Placement is missing or contested.
//   - It never deletes a Namespace or CRD while another RemoteResource or a binding beside it has objects in that.
//   - Under ObserveOnly it writes nothing in the other cluster.
//   - Drift and health arrive by watch. No Secret's data reaches a status, an Event or a log.
package remoteresource
