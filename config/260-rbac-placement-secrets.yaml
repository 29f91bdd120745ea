# Lets Targets read their kubeconfigs, and RemoteResources the Secrets they send.
#
# EQUIVALENT TO CLUSTER ADMIN: it can read every Secret, although the controller
# watches only those that are named. You can replace the ClusterRoleBinding with
# a RoleBinding in each namespace that has Targets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-placement-secrets
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-placement-secrets
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-placement-secrets
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
