# The webhook keeps its certificates in one Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-webhook-certificates
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [trimtab-webhook-certs]
  verbs: [get, watch, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-webhook-certificates
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-webhook-certificates
subjects:
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
---
# The webhook registers itself. Whoever may write a mutating webhook can change any object in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-webhook-registration
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [trimtab-webhook.trimtab-system]
  verbs: [get, watch, create, patch, update]
# This name sorts before Kueue's, for a pod metadata policy that sets Kueue's labels.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [0-trimtab-webhook.trimtab-system]
  verbs: [get, watch, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-webhook-registration
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-webhook-registration
subjects:
- kind: ServiceAccount
  name: trimtab-webhook
  namespace: trimtab-system
