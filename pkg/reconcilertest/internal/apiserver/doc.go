// Package apiserver is an in-memory Kubernetes API server behind an http.RoundTripper.
//
// It guarantees:
//   - No goroutines, sockets or pipes. A request runs on its caller's goroutine and a watch body blocks only on
//     channels, so a Server made inside a testing/synctest bubble follows that bubble's clock.
//   - Determinism. UIDs and generated names depend on the seed and the object's name, never on the order of unrelated
//     requests. Lists are sorted. Garbage collection finishes, in a fixed order, before the request that caused it
//     returns.
//   - Cheap construction. Schemas and field managers are built on first use and shared by the whole process, as
//     are the results of recent writes.
//   - Nothing is faked. What is not modelled is answered with 501 Not Implemented or listed below.
//
// Objects handed out by Seed, Snapshot and Changes are the stored ones: DeepCopy before changing them.
//
// # Modelled for every kind
//
// It stores the stable kinds of Kubernetes 1.36, and custom resources.
//   - Versions: One increasing resourceVersion. A stale one conflicts. A write that changes nothing keeps its version
//     and sends no event.
//   - Identity: UIDs and generateName suffixes depend only on the seed and the name. UID and version preconditions hold
//     in deletes, updates, patches and applies.
//   - Writes: Create, update, delete, delete collection and dry run. JSON, merge, strategic merge and apply patches,
//     with real managedFields. Metadata validation, fieldValidation and generation.
//   - Subresources: status, scale, and a Namespace's finalize.
//   - Reads: Sorted lists, label and field selectors, limit and continue, exact versions, metadata-only replies.
//   - Watches: From any version, or with initial events and the closing bookmark. timeoutSeconds. An object that enters
//     or leaves a selector is added or deleted.
//   - Deletion: Finalizers, a Pod's grace period, and background, foreground and orphan propagation.
//   - Garbage collection: Finishes before the request that caused it returns. An object is not collected for an owner
//     whose kind is not served.
//   - Namespaces: A missing or terminating one refuses new objects. Deleting one deletes its contents.
//   - CRDs: Validated, and established at once. Defaults, pruning, schema validation, list types, CEL rules,
//     ratcheting, selectable fields and several versions. Deleting one deletes its objects and ends their watches.
//   - Admission: In-process handlers, mutating and then validating, with their warnings, in the version that they ask for.
//   - RBAC: Roles, bindings, aggregation, impersonation, access reviews and escalation checks. With Options.OwnerPermissions,
//     changing ownerReferences needs delete on the object, and blockOwnerDeletion needs update on the owner's
//     finalizers.
//   - Formats: Single built-in objects and their watches are protobuf if the client prefers it, and other replies
//     JSON. Requests may be JSON, YAML or protobuf, up to 3 MiB, and a stored object up to 1.5 MiB.
//     Discovery is per group and version.
//
// # Defaults and validation of built-in kinds
//
// These kinds get a real server's defaults and the checks listed, which are a subset of a real server's. Other kinds
// are stored as sent, once their metadata and field types are checked.
//   - Pod: Container and volume names, images, ports, mounts. Phase, QoS class, ServiceAccount name, priority 0,
//     default tolerations. Immutable: the spec, except images, tolerations and the deadline. Scheduling
//     gates can only be removed, and until then the node selector and affinity can be narrowed.
//   - Deployment, ReplicaSet, DaemonSet: The template, and that the selector matches it. Replica counts in the status,
//     except for DaemonSets. Immutable: selector.
//   - StatefulSet: As for Deployments. Immutable: selector, serviceName, volumeClaimTemplates, podManagementPolicy.
//   - Job: The generated selector and labels. Immutable: selector, template, completionMode, completions unless
//     indexed.
//   - CronJob: The template, and a name of at most 52 characters. The schedule is not parsed.
//   - Service: Ports. Allocation of IPv4 addresses from 10.96.0.0/16, and of node ports. Immutable: clusterIP.
//   - ConfigMap, Secret: Keys, size, the keys that a Secret's type needs. stringData becomes data. Immutable: data once
//     immutable is set; a Secret's type.
//   - PersistentVolumeClaim: Access modes and size. Immutable: the spec, except growth once bound.
//   - NetworkPolicy: Only defaults.
//   - RoleBinding, ClusterRoleBinding: Subjects. Immutable: roleRef.
//   - Namespace: Its name label, finalizer and phase.
//
// # Refused
//
// These get 501 Not Implemented, with a message that names them, and discovery omits the built-in ones:
//   - A Pod's exec, attach, log, portforward, eviction, binding, resize and ephemeralcontainers; every proxy; a
//     ServiceAccount's token; a CertificateSigningRequest's approval.
//   - TokenReview, SelfSubjectRulesReview, Binding, ComponentStatus and autoscaling/v1 autoscalers.
//   - Anything on APIServices but a list or a watch, which find none.
//   - A CRD version that needs a conversion webhook, unless [Server.SetConverter] gave one. The storage version works.
//   - OpenAPI documents and /metrics.
//
// Alpha and beta APIs get 404, as on a cluster that has not enabled them.
//
// # Not modelled
//
//   - No workload controller, scheduler or kubelet runs. A Deployment makes no Pods, and a deleted Pod that has a node
//     stays terminating.
//   - A new server has only the four standard namespaces: no default ServiceAccounts, kube-root-ca.crt or kubernetes
//     Service. The only built-in role is cluster-admin. An aggregated role grants its parts' rules but does not show
//     them.
//   - Stored webhook configurations, admission policies, quotas, limit ranges, priority classes and Pod Security have
//     no effect. Pods get no token volume and claims no protection finalizer. Services get no second IP family or
//     health check port.
//   - Admission handlers do not see what the garbage collector and the namespace and CRD controllers do.
//   - History is never compacted, so no watch or continue token expires. Events have no time limit. There are no
//     periodic bookmarks, tables or warnings about deprecated fields, and a terminating Namespace has no conditions.
//
// # Known differences
//
// The wording of errors differs in places. The comparison below also allows for these habits of a real server:
//   - It sometimes gives a new version to a write that changes only a field manager's time, and to the first write that
//     changes nothing in a PersistentVolumeClaim or Job.
//   - It tracks internalTrafficPolicy on an ExternalName Service, and omits a DaemonSet's template generation
//     annotation from metadata-only replies.
//   - A status write without a UID makes an absent Service with no address. Here it gets one.
//   - An apply to a custom resource's scale can fail with 500.
//   - Kubernetes 1.34 changes the managers of metadata on a custom resource's status write. This server follows 1.36.
//
// # Comparison with a real server
//
// The tests send the same seeded random requests to this server and to a real one, for 14 built-in kinds and a CRD.
// Status codes, reasons, objects, managedFields and watch events must agree. Garbage collection, namespaces, CRDs,
// paging, RBAC and discovery are compared too.
//
// By default that is one sequence of 50 requests for each kind. For more:
//
//	go test ./pkg/reconcilertest/internal/apiserver -seeds 10 -requests 200
//
// To create the objects of other manifests, such as rendered charts, on both:
//
//	go test ./pkg/reconcilertest/internal/apiserver -run TestObjectsAgree -objects 'rendered/*.yaml'
package apiserver
