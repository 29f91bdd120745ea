// A Deployment, and a Service for the ports that it exposes.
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

_container: {
	if parameter.ports != _|_ {
		// Two ports of the Service may lead to one of the container.
		let all = [for p in parameter.ports {
			containerPort: *p.containerPort | p.port
			name:          *p.name | "port-\(containerPort)\(_suffix[p.protocol])"
			protocol:      p.protocol
		}]
		ports: [for i, p in all if [for j, q in all if q.containerPort == p.containerPort && q.protocol == p.protocol {j}][0] == i {p}]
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
		webserviceExpose: {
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
