apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  serviceAccountName: deployer   # it can make only what this account may
  components:
  - name: migrate
    type: task
    properties: {image: "shop-migrate:2.1"}
  - name: web
    type: webservice             # a built-in, a CUE definition or a Helm chart
    dependsOn: [migrate]
    properties: {image: "shop:2.1", ports: [{port: 80, expose: true}]}
    traits: [{type: scaler, properties: {replicas: 2}}]
