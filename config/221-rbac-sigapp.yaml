# The sig-app controller reports on app.k8s.io Applications.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-sig-app
  labels:
    app.kubernetes.io/name: trimtab
rules:
# The earliest CRDs of this API have no status subresource.
- apiGroups: [app.k8s.io]
  resources: [applications]
  verbs: [get, list, watch, patch]
- apiGroups: [app.k8s.io]
  resources: [applications/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-sig-app
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-sig-app
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
