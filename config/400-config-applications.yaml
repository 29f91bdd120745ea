# What Applications and Targets may do. A change takes effect at once.
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-applications
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
data:
  _example: |
    # Copy a key out of this block to set it. Each is a list, in which * stands for any text.

    # The hosts that charts may be fetched from, as HOST or HOST:PORT. The default is none.
    chart-hosts: "charts.example, *.mirror.example"

    # The hosts that a Target's kubeconfig may name. The default is all.
    target-hosts: "*"

    # The ServiceAccounts that an Application may act as. The default is all.
    service-accounts: "*"
