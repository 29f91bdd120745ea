# Lets the sig-app controller add and remove the references of spec.addOwnerRef.
#
# EQUIVALENT TO CLUSTER ADMIN: it can change or delete anything. You can remove
# this file. Health is still reported, references stay as they are, and an
# Application whose references should change says so in its Adopted condition.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-owner-references
  labels:
    app.kubernetes.io/name: trimtab
rules:
# The controller deletes nothing. The admission plugin
# OwnerReferencesPermissionEnforcement wants delete on an object whose owners
# change, and update on the finalizers of an owner that it blocks.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [patch, delete]
- apiGroups: [app.k8s.io]
  resources: [applications/finalizers]
  verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-owner-references
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-owner-references
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
