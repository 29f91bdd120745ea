// Package target is the controller of Targets.
//
//   - A Target is Ready while its cluster answers. While that does not change, nothing is written or logged.
//   - A Target that has deliveries neither goes nor comes to stand for another cluster, unless an annotation says so.
//   - It never changes or deletes anything in the cluster.
//
// # Conditions of a Target
//
// The cluster is probed every 10 seconds, and as soon as a request fails or is slow. It is unready after two failed
// attempts of at most 5 seconds each. Only the kubeconfig's current context is read, and a change to the Secret takes
// effect at once. A reply of more than 128 MiB is refused, except on a watch.
//
//   - `SecretMissing`, `KeyMissing`: there is no kubeconfig.
//   - `KubeconfigRefused`: it cannot be read, or has `exec`, an auth provider, a proxy URL or a file path.
//   - `HostNotAllowed`: the operator's `target-hosts` leaves out the server.
//   - `Unreachable`: no connection, a bad certificate, no answer in time, or a redirect, which is never followed.
//   - `Unauthorized`: the credentials are not accepted.
//   - `Unhealthy`, `NotKubernetes`: the answer is an error, or not an API server's. It is quoted only if it is a
//     Kubernetes Status.
//   - `NameReserved`: `local` stands for the controller's own cluster.
//   - `ClusterChanged`: the kubeconfig now leads to another cluster, while objects are delivered through the Target.
//
// A cluster is known by the UID of its `kube-system` namespace, or by its address if the credentials may not get that.
// After `ClusterChanged` nothing is written to either cluster. Restore the kubeconfig, or set the annotation
// `trimtab.dev/accept-cluster` that the message gives. The old cluster then keeps its objects, and the new one gets its
// own.
//
// A deleted Target that still has objects goes on serving them, takes no new ones, and goes when the last has left.
// Once its Secret has gone, deliveries stop, but clean-up goes on with the credentials in memory. If the controller
// restarts just then, those deletions wait for the Secret.
package target
