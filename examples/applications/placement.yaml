apiVersion: trimtab.dev/v1alpha1
kind: Placement
metadata: {name: greetings}
spec:
  count: 1
  resourceSelector: {matchLabels: {group: greetings}}
---
apiVersion: trimtab.dev/v1alpha1
kind: RemoteResource
metadata: {name: greeting, labels: {group: greetings}}
spec:
  manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}, data: {text: hello}}
