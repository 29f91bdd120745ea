// A DaemonSet, and a Service for the ports that it exposes.
_kind:       "DaemonSet"
_serviceKey: "webserviceExpose"
