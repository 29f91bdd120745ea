# A running pod of a Deployment, as the API server holds it.
apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  creationTimestamp: "2026-01-05T10:00:00Z"
  labels: {app.kubernetes.io/name: checkout, app.kubernetes.io/part-of: shop, app.kubernetes.io/version: 2.14.1, applicationId: shop, queue: root.shop}
  annotations:
    checksum/config: 6f1ed002ab5595859014ebf0951522d9a1c0e6b0a4d3b8c7f2e5d4c3b2a19081
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
    yunikorn.apache.org/queue: root.shop
spec:
  containers:
  - name: checkout
    image: example.com/shop/checkout:2.14.1
    imagePullPolicy: IfNotPresent
    args: [--listen=:8080, --config=/etc/checkout/config.yaml]
    env:
    - {name: LOG_LEVEL, value: info}
    - {name: CART_URL, value: "http://cart.shop.svc:8080"}
    - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
    - {name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: checkout-db, key: password}}}
    ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: metrics, containerPort: 9090, protocol: TCP}]
    resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 512Mi}}
    livenessProbe: {httpGet: {path: /healthz, port: http, scheme: HTTP}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
    readinessProbe: {httpGet: {path: /readyz, port: http, scheme: HTTP}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {name: config, mountPath: /etc/checkout}
    - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: worker-pool-a-7f9c4
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {runAsNonRoot: true}
  serviceAccount: checkout
  serviceAccountName: checkout
  terminationGracePeriodSeconds: 30
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  volumes:
  - {name: config, configMap: {name: checkout, defaultMode: 420}}
  - name: kube-api-access-x7k2p
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  hostIP: 10.0.3.17
  hostIPs: [{ip: 10.0.3.17}]
  podIP: 10.244.3.41
  podIPs: [{ip: 10.244.3.41}]
  startTime: "2026-01-05T10:00:00Z"
  conditions:
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "2026-01-05T10:00:02Z"}
  - {type: Initialized, status: "True", lastTransitionTime: "2026-01-05T10:00:00Z"}
  - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T10:00:12Z"}
  - {type: ContainersReady, status: "True", lastTransitionTime: "2026-01-05T10:00:12Z"}
  - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T10:00:00Z"}
  containerStatuses:
  - name: checkout
    ready: true
    started: true
    image: example.com/shop/checkout:2.14.1
    imageID: example.com/shop/checkout@sha256:9b2a28eb47540823042a2ba401386845089bb7b62a9637d55816132c4c3c36eb
    containerID: containerd://4e07408562bedb8b60ce05c1decfe3ad16b72230967de01f640b7e4729b49fce
    state: {running: {startedAt: "2026-01-05T10:00:02Z"}}
    resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 512Mi}}
    allocatedResources: {cpu: 250m, memory: 256Mi}
    volumeMounts:
    - {name: config, mountPath: /etc/checkout}
    - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true, recursiveReadOnly: Disabled}
