# The rollout controller follows what Applications and bindings report, and writes only ApplicationDeployments.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-rollout
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [trimtab.dev]
  resources: [applicationdeployments]
  verbs: [get, list, watch, patch]
- apiGroups: [trimtab.dev]
  resources: [applicationdeployments/status]
  verbs: [patch]
- apiGroups: [trimtab.dev]
  resources: [applications, applicationbindings]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-rollout
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-rollout
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
