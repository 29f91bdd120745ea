// The container's ports, and a Service, outputs.(_serviceKey), for those that are exposed.
parameter: {
	ports?: [...{
		port:           #Port
		containerPort?: #Port
		name?:          string
		protocol:       *"TCP" | "UDP" | "SCTP"
		expose:         *false | bool
		nodePort?:      #Port
	}]
	exposeType: *"ClusterIP" | "NodePort" | "LoadBalancer"

	// The older form, which ports overrules. It makes no Service.
	port?: #Port
}

#Port: int & >=1 & <=65535

_suffix: {TCP: "", UDP: "-udp", SCTP: "-sctp"}

_declared: [if parameter.ports != _|_ for p in parameter.ports {
	let number = [if p.containerPort != _|_ {p.containerPort}, p.port][0]
	id: "\(number)\(_suffix[p.protocol])"
	port: {
		containerPort: number
		name: [if p.name != _|_ {p.name}, "port-\(id)"][0]
		protocol: p.protocol
	}
}]

// Two ports of the Service may lead to one of the container.
_declaredAt: {for i, d in _declared {(d.id): "\(i)": i}}

_container: {
	if parameter.ports != _|_ {
		ports: [for i, d in _declared if len([for j in _declaredAt[d.id] if j < i {j}]) == 0 {d.port}]
	}
	if parameter.ports == _|_ && parameter.port != _|_ {
		ports: [{containerPort: parameter.port}]
	}
}

_exposed: [if parameter.ports != _|_ for p in parameter.ports if p.expose {
	name:       *p.name | "port-\(p.port)\(_suffix[p.protocol])"
	port:       p.port
	targetPort: *p.containerPort | p.port
	protocol:   p.protocol
	if p.nodePort != _|_ && parameter.exposeType != "ClusterIP" {nodePort: p.nodePort}
}]

outputs: {
	if len(_exposed) > 0 {
		(_serviceKey): {
			apiVersion: "v1"
			kind:       "Service"
			metadata: name: context.name
			spec: {
				type: parameter.exposeType
				selector: "app.oam.dev/component": context.name
				ports: _exposed
			}
		}
	}
}
