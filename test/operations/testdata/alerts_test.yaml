# For "promtool test rules". In each test the job "bad" fires once its time has come, and the job "good" stays quiet.
rule_files: [../../../config/monitoring/alerts.yaml]
tests:
- name: one replica of two may go
  interval: 1m
  input_series:
  - {series: 'trimtab_ready{job="bad", instance="a", controller="site"}', values: 1x4 stale}
  - {series: 'trimtab_ready{job="good", instance="a", controller="site"}', values: 1x4 stale}
  - {series: 'trimtab_ready{job="good", instance="b", controller="site"}', values: 1x90}
  alert_rule_test:
  - {alertname: TrimtabDown, eval_time: 8m}
  - alertname: TrimtabDown
    eval_time: 12m
    exp_alerts:
    - exp_labels: {job: bad, severity: critical}
      exp_annotations: {summary: "No replica of bad can be scraped."}
  - {alertname: TrimtabDown, eval_time: 70m}
- name: a start takes a while
  interval: 1m
  input_series:
  - {series: 'trimtab_ready{job="bad", instance="a", controller="site"}', values: 1x60}
  - {series: 'trimtab_ready{job="bad", instance="b", controller="site"}', values: 0x60}
  - {series: 'trimtab_ready{job="good", instance="a", controller="site"}', values: 0x5 1x55}
  alert_rule_test:
  - {alertname: TrimtabNotReady, eval_time: 9m}
  - alertname: TrimtabNotReady
    eval_time: 11m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "A replica of bad cannot run site; its /readyz says why."}
- name: shares add up across replicas, and not across jobs
  interval: 1m
  input_series:
  - {series: 'trimtab_leader_share{job="bad", instance="a", controller="site"}', values: 0.5x60}
  - {series: 'trimtab_leader_share{job="bad", instance="b", controller="site"}', values: 0.4921875x60}
  - {series: 'trimtab_leader_share{job="good", instance="a", controller="site"}', values: 0.3333333333333333x60}
  - {series: 'trimtab_leader_share{job="good", instance="b", controller="site"}', values: 0.3333333333333333x60}
  - {series: 'trimtab_leader_share{job="good", instance="c", controller="site"}', values: 0.3333333333333333x60}
  - {series: 'trimtab_leader_share{job="good", instance="d", controller="site"}', values: 0x60}
  alert_rule_test:
  - {alertname: TrimtabNoLeader, eval_time: 4m}
  - alertname: TrimtabNoLeader
    eval_time: 6m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: critical}
      exp_annotations: {summary: "Some keys of site have no leader, and are not reconciled."}
- name: a busy replica does not hide a stuck one, and an idle one is not stuck
  interval: 1m
  input_series:
  - {series: 'trimtab_queue_depth{job="bad", instance="a", controller="site"}', values: 3x60}
  - {series: 'trimtab_reconcile_total{job="bad", instance="a", controller="site", result="success"}', values: 7x60}
  - {series: 'trimtab_queue_depth{job="bad", instance="b", controller="site"}', values: 3x60}
  - {series: 'trimtab_reconcile_total{job="bad", instance="b", controller="site", result="success"}', values: 0+1x60}
  - {series: 'trimtab_queue_depth{job="good", instance="a", controller="site"}', values: 0x60}
  - {series: 'trimtab_reconcile_total{job="good", instance="a", controller="site", result="success"}', values: 7x60}
  alert_rule_test:
  - {alertname: TrimtabStalled, eval_time: 4m}
  - alertname: TrimtabStalled
    eval_time: 8m
    exp_alerts:
    - exp_labels: {job: bad, instance: a, controller: site, severity: critical}
      exp_annotations: {summary: "Keys of site wait in a, and no reconcile ends."}
- name: a few slow keys are no matter
  interval: 1m
  input_series:
  - {series: 'trimtab_queue_wait_seconds_bucket{job="bad", instance="a", controller="site", le="30"}', values: 0+5x60}
  - {series: 'trimtab_queue_wait_seconds_bucket{job="bad", instance="a", controller="site", le="60"}', values: 0+10x60}
  - {series: 'trimtab_queue_wait_seconds_bucket{job="bad", instance="a", controller="site", le="+Inf"}', values: 0+10x60}
  - {series: 'trimtab_queue_wait_seconds_bucket{job="good", instance="a", controller="site", le="30"}', values: 0+19x60}
  - {series: 'trimtab_queue_wait_seconds_bucket{job="good", instance="a", controller="site", le="60"}', values: 0+20x60}
  - {series: 'trimtab_queue_wait_seconds_bucket{job="good", instance="a", controller="site", le="+Inf"}', values: 0+20x60}
  alert_rule_test:
  - {alertname: TrimtabQueueSlow, eval_time: 25m}
  - alertname: TrimtabQueueSlow
    eval_time: 35m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "Keys of site wait over 30 s for a worker."}
- name: one key at its longest backoff counts, and permanent errors do not
  interval: 1m
  input_series:
  - {series: 'trimtab_reconcile_total{job="bad", instance="a", controller="site", result="error"}', values: 0x4 1x4 2x4 3x4 4x4 5x4 6x4}
  - {series: 'trimtab_reconcile_total{job="bad", instance="b", controller="site", result="success"}', values: 0x60}
  - {series: 'trimtab_reconcile_total{job="good", instance="a", controller="site", result="error"}', values: 0+1x60}
  - {series: 'trimtab_reconcile_total{job="good", instance="b", controller="site", result="permanent"}', values: 0+20x60}
  alert_rule_test:
  - {alertname: TrimtabReconcileErrors, eval_time: 15m}
  - alertname: TrimtabReconcileErrors
    eval_time: 25m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "Over 10% of the reconciles of site fail."}
- name: a restart is no panic
  interval: 1m
  input_series:
  - {series: 'trimtab_reconcile_panics_total{job="bad", instance="a", controller="site"}', values: 0x4 1x55}
  - {series: 'trimtab_admission_requests_total{job="bad", instance="a", controller="guard", result="panic"}', values: 0x4 1x55}
  - {series: 'trimtab_reconcile_panics_total{job="good", instance="a", controller="site"}', values: 3x4 0x55}
  - {series: 'trimtab_admission_requests_total{job="good", instance="a", controller="guard", result="denied"}', values: 0+1x60}
  alert_rule_test:
  - {alertname: TrimtabPanics, eval_time: 4m}
  - alertname: TrimtabPanics
    eval_time: 6m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "There was a panic in site; the log has its stack."}
    - exp_labels: {job: bad, controller: guard, severity: warning}
      exp_annotations: {summary: "There was a panic in guard; the log has its stack."}
  - {alertname: TrimtabPanics, eval_time: 25m}
- name: an old one does not count
  interval: 1m
  input_series:
  - {series: 'trimtab_hot_loops_total{job="bad", instance="a", controller="site"}', values: 0x4 1x90}
  - {series: 'trimtab_hot_loops_total{job="good", instance="a", controller="site"}', values: 2x90}
  alert_rule_test:
  - {alertname: TrimtabHotLoop, eval_time: 4m}
  - alertname: TrimtabHotLoop
    eval_time: 6m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "A key of site keeps rewriting one object; the log names it."}
  - {alertname: TrimtabHotLoop, eval_time: 70m}
- name: once is no matter
  interval: 1m
  input_series:
  - {series: 'trimtab_cache_wait_expired_total{job="bad", instance="a", controller="site"}', values: 0+1x60}
  - {series: 'trimtab_cache_wait_expired_total{job="good", instance="a", controller="site"}', values: 0x4 1x55}
  alert_rule_test:
  - {alertname: TrimtabCacheBehind, eval_time: 14m}
  - alertname: TrimtabCacheBehind
    eval_time: 21m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "The caches of site keep failing to catch up."}
- name: conflicts and absent objects are routine
  interval: 1m
  input_series:
  - {series: 'trimtab_api_requests_total{job="bad", instance="a", controller="site", code="200"}', values: 0+10x60}
  - {series: 'trimtab_api_requests_total{job="bad", instance="b", controller="site", code="503"}', values: 0+1x60}
  - {series: 'trimtab_api_requests_total{job="good", instance="a", controller="site", code="409"}', values: 0+20x60}
  - {series: 'trimtab_api_requests_total{job="good", instance="a", controller="site", code="404"}', values: 0+20x60}
  - {series: 'trimtab_api_requests_total{job="good", instance="a", controller="site", code="error"}', values: 0+1x60}
  alert_rule_test:
  - {alertname: TrimtabAPIErrors, eval_time: 14m}
  - alertname: TrimtabAPIErrors
    eval_time: 20m
    exp_alerts:
    - exp_labels: {job: bad, severity: warning}
      exp_annotations: {summary: "Over 5% of the API requests of bad fail."}
- name: a denial is no error
  interval: 1m
  input_series:
  - {series: 'trimtab_admission_requests_total{job="bad", instance="a", controller="site", result="allowed"}', values: 0+10x60}
  - {series: 'trimtab_admission_requests_total{job="bad", instance="b", controller="site", result="timeout"}', values: 0+1x60}
  - {series: 'trimtab_admission_requests_total{job="good", instance="a", controller="site", result="denied"}', values: 0+30x60}
  - {series: 'trimtab_admission_requests_total{job="good", instance="a", controller="site", result="error"}', values: 0+1x60}
  alert_rule_test:
  - {alertname: TrimtabAdmissionErrors, eval_time: 9m}
  - alertname: TrimtabAdmissionErrors
    eval_time: 15m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: critical}
      exp_annotations: {summary: "Over 5% of the requests to site get its failure policy."}
- name: a few slow requests are no matter
  interval: 1m
  input_series:
  - {series: 'trimtab_admission_duration_seconds_bucket{job="bad", instance="a", controller="site", le="1"}', values: 0+5x60}
  - {series: 'trimtab_admission_duration_seconds_bucket{job="bad", instance="a", controller="site", le="2.5"}', values: 0+10x60}
  - {series: 'trimtab_admission_duration_seconds_bucket{job="bad", instance="a", controller="site", le="+Inf"}', values: 0+10x60}
  - {series: 'trimtab_admission_duration_seconds_bucket{job="good", instance="a", controller="site", le="1"}', values: 0+19x60}
  - {series: 'trimtab_admission_duration_seconds_bucket{job="good", instance="a", controller="site", le="2.5"}', values: 0+20x60}
  - {series: 'trimtab_admission_duration_seconds_bucket{job="good", instance="a", controller="site", le="+Inf"}', values: 0+20x60}
  alert_rule_test:
  - {alertname: TrimtabAdmissionSlow, eval_time: 14m}
  - alertname: TrimtabAdmissionSlow
    eval_time: 20m
    exp_alerts:
    - exp_labels: {job: bad, controller: site, severity: warning}
      exp_annotations: {summary: "Requests to site take over a second."}
