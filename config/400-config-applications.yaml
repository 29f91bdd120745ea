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
    # Copy a key out of this block to set it. The first three are lists, in which * stands for any text.

    # The hosts that charts may be fetched from, as HOST or HOST:PORT. The default is none.
    chart-hosts: "charts.example, *.mirror.example"

    # The hosts that a Target's kubeconfig may name. The default is all, except that * does not cover loopback,
    # link-local and cloud metadata addresses: list those by name or address.
    target-hosts: "*"

    # The ServiceAccounts that an Application may act as. The default is all.
    service-accounts: "*"

    # The limits on rendering, with their defaults. The containers' memory limits must leave room for
    # render-workers times render-memory, and half as much again.
    render-cpu-time: "5s"
    render-memory: "256Mi"
    render-output: "8Mi"
    render-objects: "500"
    render-workers: "2"
    render-cache: "48Mi"
