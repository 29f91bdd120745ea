# Has a Prometheus in the cluster scrape the controller and the webhook. Add this entry to its scrape_configs.
# It needs list and watch on the pods of trimtab-system. With the Prometheus Operator, apply podmonitor.yaml instead.
scrape_configs:
- job_name: trimtab
  # Pods and not Services, so that each replica is scraped once, ready or not.
  kubernetes_sd_configs:
  - role: pod
    namespaces: {names: [trimtab-system]}
  relabel_configs:
  - action: keep
    source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
    regex: trimtab;metrics
  # The alerts take a job for the replicas of one program.
  - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
    target_label: job
    replacement: trimtab-$1
  - source_labels: [__meta_kubernetes_namespace]
    target_label: namespace
  - source_labels: [__meta_kubernetes_pod_name]
    target_label: instance
