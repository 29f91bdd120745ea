apiVersion: trimtab.dev/v1alpha1
kind: ComponentDefinition
metadata: {name: cache}
spec:
  schematic:
    cue:
      template: |
        parameter: {
          image:    string
          replicas: *1 | int & >=0
        }
        output: {
          apiVersion: "apps/v1"
          kind:       "Deployment"
          spec: {
            replicas: parameter.replicas
            selector: matchLabels: "app.oam.dev/component": context.name
            template: spec: containers: [{name: "cache", image: parameter.image}]
          }
        }
  status:
    healthPolicy: |
      isHealth: context.output.status.readyReplicas == context.output.spec.replicas
    customStatus: |
      message: "\(context.output.status.readyReplicas) ready"
---
apiVersion: trimtab.dev/v1alpha1
kind: TraitDefinition
metadata: {name: log-level}
spec:
  appliesToWorkloads: [cache]
  schematic:
    cue:
      template: |
        parameter: level: *"info" | "debug"
        patch: spec: template: spec: {
          // +patchKey=name
          containers: [{
            name: "cache"
            // +patchStrategy=retainKeys
            env: [{name: "LOG_LEVEL", value: parameter.level}]
          }]
        }
---
apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata: {name: sessions}
spec:
  serviceAccountName: deployer
  components:
  - name: store
    type: cache
    properties: {image: "valkey/valkey:8"}
    traits: [{type: log-level, properties: {level: debug}}]
