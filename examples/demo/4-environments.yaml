apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata:
  name: api
  namespace: demo
spec:
  serviceAccountName: deployer
  bindingsOnly: true
  components:
  - name: server
    type: webservice
    properties: {image: "api:1.0"}
    traits:
    - type: scaler
      properties: {replicas: 1}
---
apiVersion: trimtab.dev/v1alpha1
kind: ApplicationBinding
metadata:
  name: staging
  namespace: demo
spec:
  application: api
---
# To pin it: trimtab promote --from staging --to production -n demo
apiVersion: trimtab.dev/v1alpha1
kind: ApplicationBinding
metadata:
  name: production
  namespace: demo
spec:
  application: api
  overrides:
  - component: server
    traits:
    - type: scaler
      properties: {replicas: 3}
