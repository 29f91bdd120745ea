apiVersion: v1
kind: ConfigMap
metadata: {name: config-podmeta, namespace: trimtab-system}
data:
  mode: enforce
  preset: none
  rules: |
    - name: kueue-queue
      sources:
      - label: kueue.x-k8s.io/queue-name
      - annotation: kueue.x-k8s.io/queue-name
      - namespaceAnnotation: example.com/default-queue
      fill:
      - label: kueue.x-k8s.io/queue-name
    - name: app-name
      sources:
      - label: app.kubernetes.io/name
      - {label: app, legacy: true}
      - {label: k8s-app, legacy: true}
      fill:
      - label: app.kubernetes.io/name
