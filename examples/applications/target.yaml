apiVersion: trimtab.dev/v1alpha1
kind: Target
metadata: {name: east, labels: {env: prod}}
spec:
  kubeconfigSecretRef: {name: east}   # its key "kubeconfig", or its only key
