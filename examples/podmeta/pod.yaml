apiVersion: v1
kind: Namespace
metadata:
  name: etl
  labels: {team: etl}
  annotations: {example.com/default-queue: batch}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
  namespace: etl
  labels: {app: report, applicationId: old, queue: root.etl}
  annotations: {yunikorn.apache.org/app-id: nightly}
spec:
  schedulerName: yunikorn
  containers: [{name: driver, image: "busybox:1.37"}]
