// A HorizontalPodAutoscaler for the workload.
parameter: {
	min:  *1 | int & >=1
	max:  *10 | int & >=1
	cpu:  #Target
	mem?: #Target
	podCustomMetrics?: [...{name: string, value: string}]

	// The defaults are the workload's.
	targetAPIVersion?: string
	targetKind?:       string
}

// A percentage of the request, or with AverageValue a quantity.
#Target: {
	type:  *"Utilization" | "AverageValue"
	value: *50 | int | string
}

_targets: [{resource: "cpu", given: parameter.cpu}, if parameter.mem != _|_ {resource: "memory", given: parameter.mem}]

errs: [
	if parameter.min > parameter.max {"min must not be greater than max"},
	for t in _targets if t.given.type == "Utilization" if (t.given.value & int) == _|_ {
		"the utilization of \(t.resource) must be a whole number: for a quantity, set type to AverageValue"
	},
]

outputs: hpa: {
	apiVersion: "autoscaling/v2"
	kind:       "HorizontalPodAutoscaler"
	metadata: name: context.name
	spec: {
		scaleTargetRef: {
			apiVersion: *parameter.targetAPIVersion | context.output.apiVersion
			kind:       *parameter.targetKind | context.output.kind
			name:       *context.output.metadata.name | context.name
		}
		minReplicas: parameter.min
		maxReplicas: parameter.max
		metrics: [
			for t in _targets {
				type: "Resource"
				resource: name: t.resource
				resource: target: {
					type: t.given.type
					if t.given.type == "Utilization" {averageUtilization: t.given.value}
					if t.given.type == "AverageValue" {averageValue: "\(t.given.value)"}
				}
			},
			if parameter.podCustomMetrics != _|_ for m in parameter.podCustomMetrics {
				type: "Pods"
				pods: {metric: name: m.name, target: {type: "AverageValue", averageValue: m.value}}
			},
		]
	}
}
