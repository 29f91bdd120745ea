// The pod template.
parameter: {
	labels?: [string]:      string
	annotations?: [string]: string
	imagePullSecrets?: [...string]
	hostAliases?: [...{ip: string, hostnames: [...string]}]

	// Each is the request, and also the limit unless limit gives another.
	cpu?:    number | string
	memory?: number | string
	limit?: {cpu?: number | string, memory?: number | string}
}

_container: {
	name: context.name
	for r in ["cpu", "memory"] {
		if parameter[r] != _|_ {
			resources: requests: (r): parameter[r]
			if parameter.limit[r] == _|_ {resources: limits: (r): parameter[r]}
		}
		if parameter.limit[r] != _|_ {resources: limits: (r): parameter.limit[r]}
	}
}

_pod: {
	metadata: {
		labels: {
			if parameter.labels != _|_ {parameter.labels}
			"app.oam.dev/name":      context.appName
			"app.oam.dev/component": context.name
		}
		if parameter.annotations != _|_ {annotations: parameter.annotations}
	}
	spec: {
		containers: [_container]
		if parameter.hostAliases != _|_ {hostAliases: parameter.hostAliases}
		if parameter.imagePullSecrets != _|_ {
			imagePullSecrets: [for secret in parameter.imagePullSecrets {name: secret}]
		}
	}
}
