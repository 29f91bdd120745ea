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
package localcluster
