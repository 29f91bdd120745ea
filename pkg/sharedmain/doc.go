// Package sharedmain is a whole controller process in one call.
//
//   - It runs in a cluster or from a kubeconfig, and needs no ConfigMap and no environment variable.
//   - Only the controllers that --controllers picks are built, and only the informers that they use are started.
//   - A missing CRD or permission blocks only the controllers that need it. The log and /readyz name it, and they start
//     by themselves once it is there.
//   - Log levels follow the ConfigMap config-logging, and exporters config-observability. A bad value is logged, and
//     the last good one stays.
//   - Replicas share the keys through Leases. SIGTERM lets running reconciles finish, and then releases them.
//   - What keeps it from starting is one line and a non-zero exit: 2 for a bad flag or kubeconfig, otherwise 1.
//
// # Starting
//
// The cluster comes from the first of --kubeconfig, $KUBECONFIG, the pod's ServiceAccount and ~/.kube/config, and must
// answer within 10 s. The system namespace comes from the first of --system-namespace, $SYSTEM_NAMESPACE, the pod's,
// the program's and the context's. A bare debug port is always on loopback.
//
// # Probes
//
// A blocked controller is tried again every 8 s at most. A replica that leads nothing is ready. So is one whose
// handlers are registered by Service and at least one of them works, since leaving the Service would take that one down
// too.
//
// /healthz fails once a reconcile has lasted five times its timeout, and at least 10 s more than it, or once a handover
// has stopped waiting for it. An API server that does not answer does not fail it.
//
// # Shutdown
//
// Each Lease is released once its reconciles have returned. A reconcile that ignores its context for 5 s past
// --drain-timeout makes the process exit with 1, and its Lease is left to expire. A second signal exits at once.
//
// # Leases
//
// They are in the system namespace, and are watched, not polled.
//
//   - COMPONENT.member.IDENTITY.SUFFIX is one for each process. Its annotation trimtab.dev/membership lists the
//     controllers that it has joined and the buckets that it claims. Only these are renewed, four times in a lease
//     duration.
//   - COMPONENT.CONTROLLER.03-of-12 is one for each bucket that is led. It is valid as long as its holder's membership
//     is.
//   - COMPONENT.CONTROLLER.enqueued exists only while keys are on their way to their leader. They are batched at most
//     ten times a second. If more than 65,536 wait to be sent, the leaders resync instead. They also do when a
//     replica dies whose membership says that it has forwarded keys.
//
// A replica competes for a controller's buckets only once that controller's caches have synced, and two Deployments of
// one binary may run different --controllers. Each judges expiry by its own clock, so clocks need not agree.
//
//   - A lone replica leads at once, unless a crashed predecessor's Leases have yet to expire.
//   - In a handover, a reconcile that ignores its context has its writes refused after 10 s, and the bucket is
//     released. It can still act outside the cluster until its process is restarted.
//   - Each write checks the clock, so a frozen process that resumes writes nothing.
//   - If a bucket's Lease is deleted or given another holder, its reconciles are cancelled, and nobody leads it until
//     they have returned. That holder is respected until the Lease has gone its duration unchanged.
//   - If both a leader's membership and its bucket Leases are deleted, a replica that starts afterwards has no trace of
//     it, and may lead before the old leader notices. Replicas that were already running wait.
//
// # Memory
//
// A replica holds the children of the objects that it leads, and those objects too if their informer comes from
// package watch and nothing else reads it. Of the rest it keeps a name and a version. It still receives every change,
// and every other cache is complete, so no read misses an object. With one bucket, a replica holds everything until it
// has stood by for two lease durations, so that a restart or a rolling update lists nothing twice.
//
// # Logging and telemetry
//
// Of zap-logger-config, only the level and the encoding are read. The process needs list and watch on each ConfigMap,
// which a Role can grant by name, and runs without.
//
// In config-observability, metrics-protocol is grpc, http/protobuf, prometheus or none, and tracing-protocol is grpc,
// http/protobuf, stdout or none. An endpoint with no scheme uses TLS. With prometheus, metrics-endpoint is a further
// HOST:PORT to serve on, which --metrics-secure refuses since it would be open to all. metrics-export-interval is 100
// ms or more. Other keys are ignored. Over OTLP the series are cumulative, and have OpenTelemetry's names, such as
// trimtab.reconcile.duration.
//
// With --metrics-secure, a refusal (401 or 403) is remembered for 10 s, and an approval for a minute. More than 10
// unknown tokens a second, after a burst of 20, get 429. If the API server cannot be asked, the reply is 503.
package sharedmain
