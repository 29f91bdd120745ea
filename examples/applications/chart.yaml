apiVersion: trimtab.dev/v1alpha1
kind: ComponentDefinition
metadata: {name: web-chart}
spec:
  schematic:
    helm:
      repository: https://charts.example
      chart: web
      version: 1.0.0
---
apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata: {name: site}
spec:
  serviceAccountName: deployer
  components:
  - name: web
    type: web-chart
    properties: {replicas: 3}   # the chart's values
