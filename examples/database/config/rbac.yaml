apiVersion: v1
kind: Namespace
metadata:
  name: database-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: database-operator
  namespace: database-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: database-operator
rules:
- apiGroups: [examples.trimtab.dev]
  resources: [databases]
  verbs: [get, list, watch, patch]
- apiGroups: [examples.trimtab.dev]
  resources: [databases/status]
  verbs: [patch]
# Some clusters ask for this before a child may block its owner's foreground deletion.
- apiGroups: [examples.trimtab.dev]
  resources: [databases/finalizers]
  verbs: [update]
- apiGroups: [examples.trimtab.dev]
  resources: [databaseclasses]
  verbs: [list, watch]
# The children, and the ControllerRevision that records which Jobs have finished.
- apiGroups: [""]
  resources: [secrets, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [statefulsets, controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The process registers its own validation and conversion.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [database-operator.database-system]
  verbs: [get, watch, create, patch, update]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [databases.examples.trimtab.dev]
  verbs: [get, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: database-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: database-operator}
subjects:
- {kind: ServiceAccount, name: database-operator, namespace: database-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: database-operator
  namespace: database-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [database-operator-certs]
  verbs: [update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [config-logging, config-observability]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: database-operator
  namespace: database-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: database-operator}
subjects:
- {kind: ServiceAccount, name: database-operator, namespace: database-system}
