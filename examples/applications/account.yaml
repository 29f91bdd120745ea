# The account that the other files' Applications act as. It may write their objects in two namespaces.
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: example-deployer}
rules:
- apiGroups: ["", apps, batch, gateway.networking.k8s.io]
  resources: [services, deployments, jobs, httproutes]
  verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: example-deployer}
subjects: [{kind: ServiceAccount, name: deployer, namespace: default}]
---
apiVersion: v1
kind: Namespace
metadata: {name: shop-production}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer, namespace: shop-production}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: example-deployer}
subjects: [{kind: ServiceAccount, name: deployer, namespace: default}]
