apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata: {name: checkout}
spec:
  serviceAccountName: deployer
  components:
  - name: web
    type: webservice
    properties: {image: "checkout:1.0"}
    traits:
    - type: gateway
      properties: {domain: shop.example.com, http: {/: 80}, parentRefs: [{name: edge}]}
---
apiVersion: trimtab.dev/v1alpha1
kind: ApplicationDeployment
metadata: {name: checkout}
spec:
  application: checkout
  traffic:
    steps:
    - {weight: 10}   # held until `trimtab rollout resume checkout`
    - {weight: 50, hold: 5m}
