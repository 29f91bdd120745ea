apiVersion: v1
kind: ServiceAccount
metadata:
  name: counted
  namespace: default
  labels: {mixed.trimtab.dev/count: ""}
imagePullSecrets: [{name: a}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: counted
  namespace: default
  labels: {mixed.trimtab.dev/count: ""}
data: {a: "1", b: "2"}
---
apiVersion: v1
kind: Secret
metadata:
  name: counted
  namespace: default
  labels: {mixed.trimtab.dev/count: ""}
stringData: {a: "1", b: "2", c: "3"}
