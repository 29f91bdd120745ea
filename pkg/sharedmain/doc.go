// Package sharedmain is a whole controller process in one call.
//
//   - It runs in a cluster or from a kubeconfig, and needs no ConfigMap and no environment variable.
//   - Only the controllers that --controllers picks are built, and only the informers that they use are started.
//   - A missing CRD or permission holds up only the controllers that need it. The log and /readyz name it, and they start
//     by themselves once it is there.
//   - Log levels follow the ConfigMap config-logging, and exporters config-observability. A bad value is logged, and
//     the last good one stays.
//   - Replicas share the keys through Leases. SIGTERM lets running reconciles finish, and then releases them.
//   - What keeps it from starting is one line and a non-zero exit: 2 for a bad flag or kubeconfig, otherwise 1.
package sharedmain
