# Has the Prometheus Operator scrape the controller and the webhook, as scrape.yaml does for a plain Prometheus.
# Add the labels that your Prometheus's podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  podMetricsEndpoints:
  - port: metrics
    relabelings:
    # The alerts take a job for the replicas of one program.
    - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
      targetLabel: job
      replacement: trimtab-$1
    - sourceLabels: [__meta_kubernetes_namespace]
      targetLabel: namespace
    - sourceLabels: [__meta_kubernetes_pod_name]
      targetLabel: instance
