apiVersion: v1
kind: ConfigMap
metadata:
  name: config-podmeta
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
data:
  _example: |
    # This key is ignored. To use a setting, copy it out of this block.
    # docs/pod-metadata.md describes them all.

    # report, the default, changes no pod. enforce fills in missing keys, and "off" does nothing.
    mode: enforce

    # annotations-first (the default), yunikorn or none. With Apache YuniKorn, choose yunikorn.
    preset: annotations-first

    # The queue of a pod that names none, for annotations-first only. Empty means none.
    defaultQueue: root.default

    # Without these keys, every scheduler is covered, and every namespace but kube-system and this one.
    schedulerNames: yunikorn
    includeNamespaces: "team-*"
    excludeNamespaces: "*-sandbox"
    includeNamespaceSelector: team in (ml, etl)

    # Labels on a running pod can change which Services and NetworkPolicies select it.
    backfillLabels: "false"

    # Existing pods written a second.
    backfillRate: "10"
