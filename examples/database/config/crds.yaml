apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  names: {kind: Database, plural: databases, singular: database}
  # The operator keeps this pointing at itself, and adds the caBundle.
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {namespace: database-system, name: database-operator, path: /convert}}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    additionalPrinterColumns: &columns
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Migrated, type: string, jsonPath: .status.migratedTo}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          metadata: &metadata
            type: object
            properties:
              # The Service gets the same name, and the Job a longer one.
              name: {type: string, maxLength: 40, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
          spec:
            type: object
            required: [engine, version, storage]
            properties:
              engine: &engine {type: string, minLength: 1, description: Picks the DatabaseClass that offers it.}
              version: &version {type: string, maxLength: 12, pattern: '^[0-9]+(\.[0-9]+)*$', description: The tag of the image.}
              replicas: &replicas {type: integer, format: int32, minimum: 1, default: 1, description: An odd number.}
              storage:
                type: object
                required: [gib]
                properties:
                  gib: &gib {type: integer, format: int32, minimum: 1, description: The size of each replica's volume.}
              backupDays: {type: integer, format: int32, minimum: 0, description: How long backups are kept. For ever if unset.}
          status: &status
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              replicas: {type: integer, format: int32}
              bucket: {type: string}
              migratedTo: {type: string}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.replicas}
    additionalPrinterColumns: *columns
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          metadata: *metadata
          spec:
            type: object
            required: [engine, version, diskGiB]
            properties: {engine: *engine, version: *version, instances: *replicas, diskGiB: *gib}
          status: *status
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databaseclasses.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Cluster
  names: {kind: DatabaseClass, plural: databaseclasses, singular: databaseclass}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [engine, image]
            properties:
              engine: {type: string, minLength: 1}
              image: {type: string, minLength: 1, description: "Has no tag, since that is each Database's version."}
