apiVersion: v1
kind: Namespace
metadata:
  name: demo
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: demo
---
# A pod that was running before Trimtab was, so no webhook saw it.
apiVersion: v1
kind: Pod
metadata:
  name: old-report
  namespace: demo
  labels:
    applicationId: monthly-report
spec:
  containers:
  - name: report
    image: busybox:1.37
