# Lets the controller write an Application's components as its ServiceAccount.
#
# EQUIVALENT TO CLUSTER ADMIN: it can act as any ServiceAccount. You can remove
# the ClusterRoleBinding, and bind the role only in the namespaces that run
# components. Elsewhere an Application with components says so in a condition.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-impersonate
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-impersonate
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-impersonate
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
