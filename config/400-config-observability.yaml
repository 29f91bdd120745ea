# Optional, and applied without a restart. Copy a key out of _example to set it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-observability
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
data:
  _example: |
    # /metrics is always served. This also sends metrics over OTLP: grpc or http/protobuf.
    metrics-protocol: grpc
    metrics-endpoint: http://collector.observability:4317
    metrics-export-interval: 30s
    # One span for each reconcile: grpc, http/protobuf, stdout or none.
    tracing-protocol: grpc
    tracing-endpoint: http://collector.observability:4317
    tracing-sampling-rate: "0.1"
