# The application controller reports on Applications.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-application
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [trimtab.dev]
  resources: [applications]
  verbs: [get, list, watch]
- apiGroups: [trimtab.dev]
  resources: [applications/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-application
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-application
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
---
# The application and sig-app controllers follow which kinds the cluster serves,
# and ask what an Application's ServiceAccount may do whenever RBAC changes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-membership
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings, clusterroles, clusterrolebindings]
  verbs: [list, watch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-membership
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-membership
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
