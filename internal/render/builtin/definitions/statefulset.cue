// A StatefulSet, and a Service for the ports that it exposes.
parameter: {
	// The headless Service that gives each pod a DNS name.
	serviceName?: string
}

_kind:       "StatefulSet"
_serviceKey: "statefulsetsExpose"

output: spec: {
	if parameter.serviceName != _|_ {serviceName: parameter.serviceName}
}
