// A Service for the component's pods.
parameter: {
	ports?: [...{
		port:      #Port
		name?:     string
		protocol:  *"TCP" | "UDP" | "SCTP"
		nodePort?: #Port
	}]
	type: *"ClusterIP" | "NodePort" | "LoadBalancer"
	annotations?: [string]: string
	// The default selects the component's pods.
	matchLabels?: [string]: string

	// The older form, which ports overrules.
	port?: [...#Port]
}

#Port: int & >=1 & <=65535

_service: context.name

_ports: [
	if parameter.ports != _|_ for p in parameter.ports {
		name:       *p.name | "port-\(p.port)\({TCP: "", UDP: "-udp", SCTP: "-sctp"}[p.protocol])"
		port:       p.port
		targetPort: p.port
		protocol:   p.protocol
		if p.nodePort != _|_ && parameter.type != "ClusterIP" {nodePort: p.nodePort}
	},
	if parameter.ports == _|_ && parameter.port != _|_ for p in parameter.port {
		name:       "port-\(p)"
		port:       p
		targetPort: p
		protocol:   "TCP"
	},
]

errs: [if len(_merged) == 0 {"there is no port to expose: give ports"}]

outputs: {
	if len(_existing) == 0 {
		service: {
			apiVersion: "v1"
			kind:       "Service"
			metadata: name: _service
			if parameter.annotations != _|_ {metadata: annotations: parameter.annotations}
			spec: {
				type:  parameter.type
				ports: _ports
				if parameter.matchLabels != _|_ {selector: parameter.matchLabels}
				if parameter.matchLabels == _|_ {selector: "app.oam.dev/component": context.name}
			}
		}
	}
}

patchOutputs: {
	for s in _existing {
		(s.key): {
			if parameter.annotations != _|_ {
				// +patchStrategy=retainKeys
				metadata: annotations: parameter.annotations
			}
			spec: {
				// +patchStrategy=replace
				ports: _merged
				if parameter.type != "ClusterIP" {
					// +patchStrategy=retainKeys
					type: parameter.type
				}
				if parameter.matchLabels != _|_ {
					// +patchStrategy=replace
					selector: parameter.matchLabels
				}
			}
		}
	}
}
