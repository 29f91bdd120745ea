# Components are written with this account's permissions, and no others.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: demo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: deployer
  namespace: demo
rules:
- apiGroups: ["", apps]
  resources: [services, deployments]
  verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
  namespace: demo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: deployer
subjects:
- kind: ServiceAccount
  name: deployer
  namespace: demo
---
apiVersion: trimtab.dev/v1alpha1
kind: ComponentDefinition
metadata:
  name: site
  namespace: demo
spec:
  schematic:
    cue:
      template: |
        parameter: {
          image:    string
          replicas: *1 | int
        }
        _pods: "app.oam.dev/component": context.name
        output: {
          apiVersion: "apps/v1"
          kind:       "Deployment"
          spec: {
            replicas: parameter.replicas
            selector: matchLabels: _pods
            template: {
              metadata: labels: _pods
              spec: containers: [{name: "site", image: parameter.image}]
            }
          }
        }
        outputs: service: {
          apiVersion: "v1"
          kind:       "Service"
          metadata: name: context.name
          spec: {
            selector: _pods
            ports: [{port: 80}]
          }
        }
---
apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata:
  name: blog
  namespace: demo
spec:
  serviceAccountName: deployer
  components:
  - name: web
    type: site
    properties: {image: "wordpress:6", replicas: 2}
---
apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata:
  name: wiki
  namespace: demo
spec:
  serviceAccountName: deployer
  components:
  - name: web
    type: site
    properties: {image: "mediawiki:1.43"}
