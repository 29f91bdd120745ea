# Lets an object of any kind be a member of an Application.
#
# EQUIVALENT TO CLUSTER ADMIN: it can read every Secret, although the controller
# asks only for their metadata. You can remove this file and grant list and watch
# on the kinds that your Applications name. An Application that needs any other
# kind says so in a condition.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-read-all
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-read-all
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-read-all
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
