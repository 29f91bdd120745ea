--- # ConfigMap system/config-greeting
apiVersion: v1
data:
  text: bad
kind: ConfigMap
metadata:
  name: config-greeting
  namespace: system
--- # Widget default/blog
apiVersion: test.trimtab.dev/v1
kind: Widget
metadata:
  name: blog
  namespace: default
spec: {}
status:
  observedGeneration: <current>
  value: hi
