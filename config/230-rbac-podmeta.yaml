# The policy reads a pod's Namespace, its controller's selector and a placeholder's owning Pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-podmeta-read
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods, replicationcontrollers]
  verbs: [get]
- apiGroups: [apps]
  resources: [daemonsets, replicasets, statefulsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-podmeta-read
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-podmeta-read
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
---
# The backfill patches metadata only, but RBAC cannot say so: whoever may patch a pod can change its images.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-podmeta-backfill
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-podmeta-backfill
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-podmeta-backfill
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
---
# Each replica reports the version of the policy that it applies in a Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-podmeta-report
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-podmeta-report
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-podmeta-report
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
