# What the differential test writes. For each kind, an object is the base merged with some of the edits, and a patch
# is one edit. Edits may be invalid, or touch immutable fields: both servers must then refuse alike.
- path: api/v1/configmaps
  base: {apiVersion: v1, kind: ConfigMap}
  edits:
  - data: {a: "1"}
  - data: {a: "2", b: "2"}
  - data: {b: null}
  - data: {"no spaces": x}
  - data: {a: 5}
  - binaryData: {c: AAE=}
  - immutable: true
- path: api/v1/secrets
  fields: [type=Opaque]
  base: {apiVersion: v1, kind: Secret}
  edits:
  - stringData: {a: one}
  - stringData: {a: two, b: two}
  - data: {a: dHdv}
  - type: example.com/other
  - type: kubernetes.io/tls
  - immutable: true
- path: api/v1/serviceaccounts
  base: {apiVersion: v1, kind: ServiceAccount}
  edits:
  - imagePullSecrets: [{name: pull}]
  - imagePullSecrets: []
  - automountServiceAccountToken: false
- path: api/v1/services
  bareStatus: true # without a UID, a real server makes an absent Service from its status, with no address
  fields: [spec.type=NodePort]
  base: {apiVersion: v1, kind: Service, spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}
  statuses: [{conditions: [{type: Ok, status: "True", reason: Fine, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}]
  edits:
  - spec: {type: NodePort}
  - spec: {type: LoadBalancer}
  - spec: {type: ClusterIP}
  - spec: {type: ExternalName, externalName: db.example.com}
  - spec: {clusterIP: None}
  - spec: {clusterIP: 192.0.2.1}
  - spec: {sessionAffinity: ClientIP}
  - spec: {selector: null}
  - spec: {ports: [{name: http, port: 80, targetPort: web}, {name: dns, port: 53, protocol: UDP}]}
  - spec: {ports: [{name: http, port: 0}]}
- path: api/v1/persistentvolumeclaims
  base: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}
  statuses: [{phase: Pending}, {phase: Lost}]
  edits:
  - spec: {resources: {requests: {storage: 2Gi}}}
  - spec: {storageClassName: fast}
  - spec: {volumeName: one}
  - spec: {accessModes: [ReadWriteMany]}
- path: api/v1/pods
  fields: [spec.nodeName=, status.phase!=Pending]
  base: {apiVersion: v1, kind: Pod, spec: {automountServiceAccountToken: false, containers: [{name: app, image: "app:1"}]}}
  statuses: [{phase: Running}, {message: hello}]
  edits:
  - spec: {automountServiceAccountToken: false, containers: [{name: app, image: "app:2"}]}
  - spec: {automountServiceAccountToken: false, containers: [{name: app, image: app, resources: {limits: {cpu: "0.5", memory: 1Gi}}}]}
  - spec: {nodeName: elsewhere}
  - spec: {restartPolicy: Never}
  - spec: {volumes: [{name: scratch, emptyDir: {}}]}
- path: apis/apps/v1/deployments
  scale: &scale [application/json, application/merge-patch+json, application/apply-patch+yaml]
  base: {apiVersion: apps/v1, kind: Deployment, spec: &workload {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "app:1"}]}}}}
  statuses: &counts [{replicas: 2, readyReplicas: 1}, {observedGeneration: 1, replicas: 1}, {replicas: 1, readyReplicas: 3}]
  edits:
  - &three {spec: {replicas: 3}}
  - spec: {replicas: -1}
  - spec: {strategy: {type: Recreate}}
  - &reselect {spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}}
  - spec: {template: {metadata: {labels: {app: stray}}}}
  - &sidecar {spec: {template: {spec: {containers: [{name: side, image: "localhost:5000/side", ports: [{containerPort: 80}]}]}}}}
  - &rich
    spec:
      template:
        spec:
          serviceAccountName: runner
          initContainers: [{name: init, image: "init:latest"}]
          containers:
          - name: app
            image: "app:2"
            env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
            readinessProbe: {httpGet: {port: 80}}
            livenessProbe: {grpc: {port: 81}}
            resources: {limits: {cpu: 1000m}}
            volumeMounts: [{name: config, mountPath: /config}]
          volumes:
          - {name: config, configMap: {name: config}}
          - {name: secret, secret: {secretName: secret}}
          - {name: host, hostPath: {path: /data}}
          - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
  - spec: {template: {spec: {containers: [{name: app, image: "app:1", volumeMounts: [{name: absent, mountPath: /x}]}]}}}
- path: apis/apps/v1/replicasets
  scale: *scale
  base: {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
  statuses: *counts
  edits: [*three, *reselect, *sidecar]
- path: apis/apps/v1/daemonsets
  base: {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
  statuses: [{numberReady: 1}]
  edits: [*reselect, *sidecar, *rich, {spec: {minReadySeconds: 5}}]
- path: apis/apps/v1/statefulsets
  scale: *scale
  base: {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
  statuses: *counts
  edits:
  - *three
  - *reselect
  - *sidecar
  - spec: {serviceName: web}
  - spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}
- path: apis/batch/v1/jobs
  base: {apiVersion: batch/v1, kind: Job, spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}}}}
  statuses: [{active: 1}]
  edits: [*sidecar, {spec: {parallelism: 2}}, {spec: {completions: 3}}, {spec: {backoffLimit: 1}}, {spec: {template: {spec: {restartPolicy: Always}}}}]
- path: apis/batch/v1/cronjobs
  base: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
  statuses: [{lastScheduleTime: "2020-01-01T00:00:00Z"}]
  edits: [{spec: {suspend: true}}, {spec: {schedule: "@hourly"}}, {spec: {schedule: ""}}]
- path: apis/rbac.authorization.k8s.io/v1/rolebindings
  base: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: one}}
  edits:
  - roleRef: {name: two}
  - subjects: [{kind: User, name: someone}, {kind: ServiceAccount, name: runner}]
  - subjects: [{kind: Robot, name: x}]
- path: apis/coordination.k8s.io/v1/leases
  base: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  edits: [{spec: {holderIdentity: one}}, {spec: {holderIdentity: two, renewTime: "2020-01-01T00:00:00.123456Z"}}]
- &widgets
  path: apis/example.com/v1/widgets
  scale: [application/json, application/merge-patch+json] # an apply can make a real server fail with 500
  fields: [spec.colour=red]
  base: {apiVersion: example.com/v1, kind: Widget, spec: {}}
  edits:
  - *three
  - spec: {replicas: 4}
  - spec: {replicas: -1}
  - spec: {replicas: null}
  - spec: {colour: red}
  - spec: {colour: green}
  - spec: {serial: one}
  - spec: {serial: two}
  - spec: {free: {any: {thing: [1, 2.5, x]}}}
  - spec: {tags: [a, b]}
  - spec: {tags: [c, c]}
  - spec: {ports: [{name: a}]}
  - spec: {ports: [{name: b, port: 81}]}
  - spec: {pruned: 1}
# Releases differ on who manages the metadata that a status write ignores, so the two are tried apart.
- <<: *widgets
  bareMetadata: true
  statuses: [{phase: Up}, {replicas: 2}, {replicas: many}]
