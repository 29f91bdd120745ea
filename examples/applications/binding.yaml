apiVersion: trimtab.dev/v1alpha1
kind: ApplicationBinding
metadata: {name: production}
spec:
  application: shop
  namespace: shop-production
  overrides:
  - component: web
    properties: {image: "shop:2.1-slim"}
    traits: [{type: scaler, properties: {replicas: 5}}]
