# The target, placement and remoteresource controllers. What they do in another
# cluster, they do with the credentials of its Target.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-placement
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [trimtab.dev]
  resources: [targets, placements, remoteresources, applicationbindings]
  verbs: [get, list, watch]
- apiGroups: [trimtab.dev]
  resources: [targets, remoteresources]
  verbs: [patch]
- apiGroups: [trimtab.dev]
  resources: [targets/status, placements/status, remoteresources/status]
  verbs: [patch]
# The inventory of what was made has a copy beside its owner.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-placement
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-placement
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
