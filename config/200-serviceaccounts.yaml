apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab-controller
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab-webhook
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
