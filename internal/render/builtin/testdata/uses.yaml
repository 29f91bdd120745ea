# Between them, these use every parameter of every built-in. Each workload is also given pod, probes and volumes.
pod:
  image: nginx:1.27
  imagePullPolicy: Always
  imagePullSecrets: [registry]
  cmd: [serve]
  args: [--fast]
  labels: {team: a}
  annotations: {note: b}
  hostAliases: [{ip: 10.0.0.1, hostnames: [db]}]
  cpu: 0.5
  memory: 64Mi
  limit: {cpu: 2, memory: 1Gi}
  env: &env
  - {name: A, value: a}
  - {name: B, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}
  - {name: C, valueFrom: {configMapKeyRef: {name: c, key: k, optional: true}}}
  - {name: D, valueFrom: {fieldRef: {fieldPath: metadata.name, apiVersion: v1}}}
  - {name: E, valueFrom: {resourceFieldRef: {resource: limits.cpu, containerName: shop-web, divisor: 1m}}}
  volumeMounts:
    pvc: [{name: a, mountPath: /a, subPath: s, readOnly: true, claimName: data}]
    configMap: [{name: b, mountPath: /b, subPath: s, readOnly: true, cmName: c, defaultMode: 256, items: [{key: k, path: p, mode: 256}]}]
    secret: [{name: c, mountPath: /c, subPath: s, readOnly: true, secretName: s, defaultMode: 256, items: [{key: k, path: p, mode: 256}]}]
    emptyDir: [{name: d, mountPath: /d, subPath: s, readOnly: true, medium: Memory}]
    hostPath: [{mountPropagation: HostToContainer, name: e, mountPath: /e, subPath: s, readOnly: true, path: /var/log}]

probes:
- exec: {command: [check]}
  initialDelaySeconds: 1
  periodSeconds: 2
  timeoutSeconds: 3
  successThreshold: 1
  failureThreshold: 4
- httpGet: {port: 80, path: /ok, host: 10.0.0.2, scheme: HTTPS, httpHeaders: [{name: X-A, value: b}]}
- tcpSocket: {port: http, host: 10.0.0.2}
- grpc: {port: 9000, service: s}

volumes:
- {name: a, mountPath: /a, subPath: s, readOnly: true, medium: Memory}
- {name: b, mountPath: /b, type: pvc, claimName: data}
- {name: c, mountPath: /c, type: configMap, cmName: c, defaultMode: 256, items: [{key: k, path: p, mode: 256}]}
- {name: d, mountPath: /d, type: secret, secretName: s}

own:
  webservice:
  - {image: i, port: 80, addRevisionLabel: true}
  - &exposed {image: i, exposeType: NodePort, ports: [{port: 53, containerPort: 5353, name: dns, protocol: UDP, expose: true, nodePort: 30053}]}
  worker:
  - {image: i, addRevisionLabel: true}
  statefulset:
  - {image: i, port: 80, addRevisionLabel: true, serviceName: peers}
  - *exposed
  daemon:
  - {image: i, port: 80, addRevisionLabel: true}
  - *exposed
  task:
  - {image: i, count: 2, restart: OnFailure, backoffLimit: 1, activeDeadlineSeconds: 60}
  cron-task:
  - image: i
    schedule: "0 * * * *"
    timeZone: Etc/UTC
    suspend: true
    concurrencyPolicy: Forbid
    startingDeadlineSeconds: 10
    successfulJobsHistoryLimit: 1
    failedJobsHistoryLimit: 2
    ttlSecondsAfterFinished: 30
    count: 2
    restart: OnFailure
    backoffLimit: 1
    activeDeadlineSeconds: 60
  k8s-objects:
  - objects: [{apiVersion: v1, kind: ConfigMap, data: {a: b}}, {apiVersion: v1, kind: Secret, metadata: {name: s}}]
  scaler:
  - {replicas: 3}
  hpa:
  - {min: 2, max: 5, cpu: {value: 60}, mem: {value: 70}, podCustomMetrics: [{name: qps, value: "10"}]}
  - {cpu: {type: AverageValue, value: 2}, mem: {type: AverageValue, value: 2000}, targetAPIVersion: a.example/v1, targetKind: Fleet}
  service-account:
  - name: runner
    create: true
    privileges:
    - {verbs: [get], apiGroups: [apps], resources: [deployments], resourceNames: [web]}
    - {verbs: [get], nonResourceURLs: [/metrics], scope: cluster}
  ignore-fields:
  - rules: [{paths: [spec.replicas], kinds: [Deployment], names: [shop-web]}]
  storage:
  - pvc:
    - name: data
      mountOnly: false
      mountPath: /data
      subPath: s
      readOnly: true
      accessModes: [ReadWriteMany]
      volumeName: v
      storageClassName: fast
      resources: {requests: {storage: 1Gi}, limits: {storage: 2Gi}}
      selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}]}
    - {name: raw, mountPath: /dev/raw, volumeMode: Block, dataSource: &source {name: s, kind: VolumeSnapshot, apiGroup: snapshot.storage.k8s.io}, dataSourceRef: *source}
  - configMap:
    - {name: c, mountOnly: false, mountPath: /c, subPath: s, readOnly: true, defaultMode: 256, items: [{key: k, path: p, mode: 256}], data: {k: v},
      mountToEnv: {envName: A, configMapKey: k}, mountToEnvs: [{envName: B, configMapKey: k}]}
  - secret:
    - {name: s, mountOnly: false, mountPath: /s, subPath: s, readOnly: true, defaultMode: 256, items: [{key: k, path: p, mode: 256}], data: {k: dg==},
      stringData: {l: v}, mountToEnv: {envName: A, secretKey: k}, mountToEnvs: [{envName: B, secretKey: k}]}
  - emptyDir: [{name: e, mountPath: /e, subPath: s, medium: Memory}]
    hostPath: [{name: h, mountPath: /h, path: /var, type: File}]
  env:
  - {containerName: shop-web, env: {NEW: a}, unset: [OLD]}
  - {replace: true}
  - containers: [{containerName: shop-web, env: {NEW: a}, unset: [OLD]}]
  - containers: [{replace: true}]
  resource:
  - {cpu: 1, memory: 1Gi}
  - {requests: {cpu: 100m, memory: 1Gi}, limits: {cpu: 2, memory: 3Gi}}
  labels:
  - {team: a}
  annotations:
  - {note: b}
  sidecar:
  - name: proxy
    image: envoy
    imagePullPolicy: Always
    cmd: [run]
    args: [-v]
    env: *env
    volumes: [{name: logs, path: /logs}]
    ports: [{containerPort: 9000, name: admin, protocol: UDP, hostPort: 9000}]
  expose:
  - {port: [80]}
  - {type: NodePort, ports: [{port: 53, name: dns, protocol: UDP, nodePort: 30054}], annotations: {a: b}, matchLabels: {app: other}}
  gateway:
  - http: {/: 80}
    name: public
    domain: shop.example.com
    pathType: Prefix
    class: traefik
    classInSpec: true
    secretName: tls
    gatewayHost: lb.example.com
    labels: {a: b}
    annotations: {c: d}
  - {http: {/: 80}, existingServiceName: other}
  - http: {/: 80}
    parentRefs: [{name: edge, namespace: infra, sectionName: https, port: 443, group: gateway.networking.k8s.io, kind: Gateway}]
