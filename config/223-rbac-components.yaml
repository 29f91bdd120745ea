# The application and binding controllers run components. Revisions, definitions,
# rollouts and Targets have roles of their own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-components
  labels:
    app.kubernetes.io/name: trimtab
rules:
# patch is for the finalizer and the inventory of what was made.
- apiGroups: [trimtab.dev]
  resources: [applications, applicationbindings]
  verbs: [get, list, watch, patch]
# delete only turns a deletion in progress into one that orphans, when a ServiceAccount can no longer release what must stay.
- apiGroups: [trimtab.dev]
  resources: [applications, applicationbindings]
  verbs: [delete]
- apiGroups: [trimtab.dev]
  resources: [applicationbindings/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [serviceaccounts, namespaces]
  verbs: [list, watch]
# The inventory of what was made has a copy beside its owner.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-components
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-components
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
