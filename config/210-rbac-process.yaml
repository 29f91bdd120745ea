# Both processes follow their ConfigMaps.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-config
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [config-applications, config-logging, config-observability, config-podmeta]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-config
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-config
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
---
# The controller's replicas share their keys through Leases.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-leader-election
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-leader-election
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-leader-election
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
---
# Every controller reports in Events.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-events
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-events
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-events
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
