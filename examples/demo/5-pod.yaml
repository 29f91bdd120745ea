apiVersion: v1
kind: Pod
metadata:
  name: new-report
  namespace: demo
  labels:
    applicationId: nightly-report
    queue: root.batch
spec:
  containers:
  - name: report
    image: busybox:1.37
