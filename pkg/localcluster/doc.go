// Package localcluster runs a real Kubernetes control plane on loopback: etcd,
// kube-apiserver and kube-controller-manager, on Linux and macOS.
//
// It guarantees that:
//   - A cluster starts empty, and serves by the time [Start] returns.
//   - Other local users cannot get in. Every port asks for credentials, which
//     are made afresh for each run and kept in files only their owner can read.
//   - The processes end with their parent, even if that is killed, and do not
//     receive the terminal's Ctrl-C, so the parent can shut down in order.
//   - In [Options.Dir], nothing is removed that an earlier run did not make.
//
// No container ever runs. A stand-in for the kubelet reports pods as Ready, the
// pods of Jobs as succeeded, and those with [FailAnnotation] as failing. A
// stand-in provisioner gives claims their volumes.
//
// The binaries come from the directory named by TRIMTAB_ASSETS, or else from
// the user's cache, which is filled once: from conda-forge if micromamba, mamba
// or conda is on PATH, and otherwise by a build with the Go toolchain.
// TRIMTAB_CLUSTER_SOURCE=conda or go forces one of those two.
//
// # What runs
//
// By default the garbage collector runs, with the controllers for namespaces, ServiceAccounts, aggregated roles,
// workloads, disruption budgets, quotas, token Secrets, and volume binding and protection. The single node is named
// trimtab. A pod's scheduling gates and readiness gates are honoured, and a deleted pod goes with no grace period. A
// claim is bound at once, or under WaitForFirstConsumer once a pod uses it, and stays Pending if its class does not
// exist.
//
// # Files
//
// Data, keys and logs are in a temporary directory that Stop removes, or in control-plane under [Options.Dir], which
// stays. Each start discards the previous one's data, keys and logs there. A directory that a running cluster uses is
// refused. The next cluster removes the temporary directory of a killed one.
//
// Binaries are installed in trimtab/cluster under the user's cache directory; delete that to install afresh. Processes
// that start together share one install. If conda fails, that is reported and Go is tried. The build uses your module
// proxy and build cache, and ignores GOFLAGS and GOWORK.
//
// # Limits
//
//   - A pod does not wait for its claims, and volumes are not resized.
//   - Node selectors, affinities and resource requests do not affect where a pod goes.
//   - etcd runs without fsync. conda's etcd 3.4.16 cannot serve streaming lists, so informers fall back to an ordinary
//     list.
//   - The API server can take 30 seconds to let a non-administrator set blockOwnerDeletion on a reference to a new
//     kind. The garbage collector is as slow to notice one, unless its CRD comes through [Cluster.Apply]. Apply CRDs
//     before starting controllers.
//   - Deleting a namespace takes 5 to 10 seconds.
package localcluster
