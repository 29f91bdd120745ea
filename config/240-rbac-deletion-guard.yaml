# While Applications exist, the deletion-guard controller keeps admission policies that refuse to delete
# their CRDs, and so their workloads. No manifest lists those, so `kubectl delete -f` does not remove them.
# Whoever may write an admission policy can have any write in the cluster refused.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-deletion-guard
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [trimtab-deletion-guard, trimtab-deletion-guard-app-k8s-io]
  verbs: [create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
- apiGroups: [trimtab.dev]
  resources: [applications, applicationbindings, remoteresources]
  verbs: [list, watch]
- apiGroups: [app.k8s.io]
  resources: [applications]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-deletion-guard
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-deletion-guard
subjects:
- kind: ServiceAccount
  name: trimtab-controller
  namespace: trimtab-system
