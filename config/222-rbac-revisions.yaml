# The controllers and the webhook find definitions, their stored versions and their users.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-definitions-read
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [trimtab.dev]
  resources: [componentdefinitions, traitdefinitions, applications, applicationbindings, storedrevisions]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-definitions-read
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-definitions-read
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
---
# The controllers store revisions, and hold a definition while it is in use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-revisions
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [trimtab.dev]
  resources: [storedrevisions]
  verbs: [create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [create, patch, delete]
- apiGroups: [trimtab.dev]
  resources: [componentdefinitions, componentdefinitions/status, traitdefinitions, traitdefinitions/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [trimtab-system]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-revisions
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-revisions
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
---
# The webhook checks properties against a chart that is kept in a ConfigMap. Without this it warns instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-validation-charts
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-validation-charts
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-validation-charts
subjects:
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
