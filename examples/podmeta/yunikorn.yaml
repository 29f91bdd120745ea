apiVersion: v1
kind: ConfigMap
metadata: {name: config-podmeta, namespace: trimtab-system}
data:
  mode: enforce
  preset: yunikorn
  schedulerNames: yunikorn
  includeNamespaceSelector: team in (ml, etl)
  excludeNamespaces: "*-sandbox, kube-*"
