# Objects of the shapes that stateful operators and charts make, for TestObjectsAgreeWithTheRealServer.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: broker}
spec:
  serviceName: broker-nodes
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {app: broker}}
  template:
    metadata: {labels: {app: broker}}
    spec:
      terminationGracePeriodSeconds: 604800
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: broker}}}
      initContainers:
      - {name: setup, image: "broker:4", volumeMounts: [{name: data, mountPath: /data}]}
      containers:
      - name: broker
        image: "broker:4"
        env:
        - {name: LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
        - {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        lifecycle: {preStop: {exec: {command: [drain]}}}
        startupProbe: {tcpSocket: {port: amqp}}
        ports: [{name: amqp, containerPort: 5672}]
        volumeMounts: [{name: data, mountPath: /data}, {name: logs, mountPath: /logs}, {name: info, mountPath: /info}]
      volumes:
      - {name: logs, emptyDir: {}}
      - {name: info, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  - metadata: {name: logs}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: broker-nodes}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: broker}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: workers}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  suspend: true
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    spec:
      restartPolicy: Never
      subdomain: workers
      initContainers: [{name: proxy, image: "proxy:1", restartPolicy: Always}]
      containers: [{name: worker, image: "worker:1"}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: broker}
spec: {podSelector: {matchLabels: {app: broker}}, ingress: [{ports: [{port: 5672}]}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: broker}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: broker}}}
