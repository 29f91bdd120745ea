# Prometheus alert rules for any program that is built on Trimtab. docs/metrics.md says what to do about each.
#
# A job is the replicas of one program. The labels cluster and namespace keep installations apart, and may be absent.
groups:
- name: trimtab
  rules:
  - alert: TrimtabDown
    expr: |
      group by (cluster, namespace, job) (max_over_time(trimtab_ready[1h]))
        unless group by (cluster, namespace, job) (trimtab_ready)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of {{ $labels.job }} can be scraped.
  - alert: TrimtabNotReady
    expr: |
      min by (cluster, namespace, job, controller) (trimtab_ready) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A replica of {{ $labels.job }} cannot run {{ $labels.controller }}; its /readyz says why.
  - alert: TrimtabNoLeader
    expr: |
      sum by (cluster, namespace, job, controller) (trimtab_leader_share) < 0.999
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Some keys of {{ $labels.controller }} have no leader, and are not reconciled.
  - alert: TrimtabStalled
    expr: |
      sum by (cluster, namespace, job, instance, controller) (trimtab_queue_depth) > 0
        and sum by (cluster, namespace, job, instance, controller) (rate(trimtab_reconcile_total[5m])) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Keys of {{ $labels.controller }} wait in {{ $labels.instance }}, and no reconcile ends.
  - alert: TrimtabQueueSlow
    expr: |
      histogram_quantile(0.9, sum by (cluster, namespace, job, controller, le) (rate(trimtab_queue_wait_seconds_bucket[5m]))) > 30
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Keys of {{ $labels.controller }} wait over 30 s for a worker.
  # A failing key is retried every 5 minutes at least, so the window must be longer than that.
  - alert: TrimtabReconcileErrors
    expr: |
      sum by (cluster, namespace, job, controller) (rate(trimtab_reconcile_total{result="error"}[10m]))
        / sum by (cluster, namespace, job, controller) (rate(trimtab_reconcile_total[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over 10% of the reconciles of {{ $labels.controller }} fail.
  - alert: TrimtabPanics
    expr: |
      sum by (cluster, namespace, job, controller) (increase(trimtab_reconcile_panics_total[15m])) > 0
        or sum by (cluster, namespace, job, controller) (increase(trimtab_admission_requests_total{result="panic"}[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: There was a panic in {{ $labels.controller }}; the log has its stack.
  - alert: TrimtabHotLoop
    expr: |
      sum by (cluster, namespace, job, controller) (increase(trimtab_hot_loops_total[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: A key of {{ $labels.controller }} keeps rewriting one object; the log names it.
  - alert: TrimtabCacheBehind
    expr: |
      sum by (cluster, namespace, job, controller) (increase(trimtab_cache_wait_expired_total[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The caches of {{ $labels.controller }} keep failing to catch up.
  - alert: TrimtabAPIErrors
    expr: |
      sum by (cluster, namespace, job) (rate(trimtab_api_requests_total{code=~"error|401|429|5.."}[10m]))
        / sum by (cluster, namespace, job) (rate(trimtab_api_requests_total[10m])) > 0.05
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over 5% of the API requests of {{ $labels.job }} fail.
  - alert: TrimtabAdmissionErrors
    expr: |
      sum by (cluster, namespace, job, controller) (rate(trimtab_admission_requests_total{result=~"error|timeout|panic|unready"}[5m]))
        / sum by (cluster, namespace, job, controller) (rate(trimtab_admission_requests_total[5m])) > 0.05
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: Over 5% of the requests to {{ $labels.controller }} get its failure policy.
  - alert: TrimtabAdmissionSlow
    expr: |
      histogram_quantile(0.9, sum by (cluster, namespace, job, controller, le) (rate(trimtab_admission_duration_seconds_bucket[5m]))) > 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Requests to {{ $labels.controller }} take over a second.
