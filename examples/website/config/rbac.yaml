apiVersion: v1
kind: Namespace
metadata:
  name: website-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: website-controller
  namespace: website-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: website-controller
rules:
- apiGroups: [examples.trimtab.dev]
  resources: [websites]
  verbs: [get, list, watch, patch]
- apiGroups: [examples.trimtab.dev]
  resources: [websites/status]
  verbs: [patch]
# Some clusters ask for this before a child may block its owner's foreground deletion.
- apiGroups: [examples.trimtab.dev]
  resources: [websites/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: website-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-controller}
subjects:
- {kind: ServiceAccount, name: website-controller, namespace: website-system}
---
# Replicas share their keys through Leases.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: website-controller
  namespace: website-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: website-controller
  namespace: website-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: website-controller}
subjects:
- {kind: ServiceAccount, name: website-controller, namespace: website-system}
