// A Deployment, and a Service for the ports that it exposes.
_serviceKey: "webserviceExpose"
