# Lets Helm definitions keep their charts in ConfigMaps. Only those that are named are watched.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-chart-configmaps
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-chart-configmaps
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-chart-configmaps
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
---
# Lets the controller keep each chart's archive and each release's state in Secrets,
# and log in to repositories.
#
# EQUIVALENT TO CLUSTER ADMIN, since it covers every Secret. A RoleBinding in each
# namespace that has Helm definitions, or Applications that use them, can take the
# place of the ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-chart-secrets
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-chart-secrets
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-chart-secrets
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
