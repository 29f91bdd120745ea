# Optional, and applied without a restart. Copy a key out of _example to set it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-logging
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
data:
  _example: |
    # The level of one controller or admission handler: debug, info, warn or error.
    loglevel.application: debug
    # The level of a whole process.
    loglevel.trimtab-controller: warn
    # The level and encoding of everything else.
    zap-logger-config: '{"level": "info", "encoding": "json"}'
