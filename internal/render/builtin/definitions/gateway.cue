// Routes HTTP to the component: with an Ingress, or with an HTTPRoute if parentRefs is given.
parameter: {
	// Each path, and the port that serves it.
	http: [string]: int & >=1 & <=65535
	domain?:  string
	pathType: *"ImplementationSpecific" | "Prefix" | "Exact"
	// Tells several gateways of one component apart.
	name?: string
	// Routes to this Service, and makes none.
	existingServiceName?: string
	labels?: [string]:      string
	annotations?: [string]: string

	// The Gateways that an HTTPRoute attaches to.
	parentRefs?: [...{name: string, namespace?: string, sectionName?: string, port?: int, group?: string, kind?: string}]

	// Only for an Ingress. The default class is nginx.
	class?:       string
	classInSpec?: bool
	secretName?:  string
	gatewayHost?: string
}

_suffix: [if parameter.name != _|_ {"-\(parameter.name)"}, ""][0]
_class:   *parameter.class | "nginx"
_service: *parameter.existingServiceName | context.name+_suffix

_ports: [for _, p in {for _, n in parameter.http {"\(n)": n}} {name: "port-\(p)", port: p, targetPort: p, protocol: "TCP"}]

errs: [
	if len(parameter.http) == 0 {"http is empty: map at least one path to a port"},
	if parameter.parentRefs != _|_ if len(parameter.parentRefs) == 0 {"parentRefs is empty: name a Gateway, or leave it out for an Ingress"},
	if parameter.parentRefs != _|_
	for field in ["class", "classInSpec", "secretName", "gatewayHost"]
	if parameter[field] != _|_ {"\(field) is for an Ingress: with parentRefs, set it on the Gateway"},
]

_metadata: {
	name: context.name + _suffix
	if parameter.labels != _|_ {labels: parameter.labels}
	if parameter.annotations != _|_ {annotations: parameter.annotations}
}

outputs: {
	if parameter.existingServiceName == _|_ && len(_existing) == 0 {
		"service\(_suffix)": {
			apiVersion: "v1"
			kind:       "Service"
			metadata: name: _service
			spec: {
				selector: "app.oam.dev/component": context.name
				ports: _ports
			}
		}
	}

	if parameter.parentRefs == _|_ {
		"ingress\(_suffix)": {
			apiVersion: "networking.k8s.io/v1"
			kind:       "Ingress"
			metadata:   _metadata
			if parameter.gatewayHost != _|_ {metadata: annotations: "ingress.controller/host": parameter.gatewayHost}
			if *parameter.classInSpec | false {spec: ingressClassName: _class}
			if !(*parameter.classInSpec | false) && parameter.annotations["kubernetes.io/ingress.class"] == _|_ {
				metadata: annotations: "kubernetes.io/ingress.class": _class
			}
			if parameter.secretName != _|_ {
				spec: tls: [{
					secretName: parameter.secretName
					if parameter.domain != _|_ {hosts: [parameter.domain]}
				}]
			}
			spec: rules: [{
				if parameter.domain != _|_ {host: parameter.domain}
				http: paths: [for p, n in parameter.http {
					path:     p
					pathType: parameter.pathType
					backend: service: {name: _service, port: number: n}
				}]
			}]
		}
	}

	if parameter.parentRefs != _|_ {
		"route\(_suffix)": {
			apiVersion: "gateway.networking.k8s.io/v1"
			kind:       "HTTPRoute"
			metadata:   _metadata
			spec: {
				parentRefs: parameter.parentRefs
				if parameter.domain != _|_ {hostnames: [parameter.domain]}
				rules: [for p, n in parameter.http {
					matches: [{path: {type: [if parameter.pathType == "Exact" {"Exact"}, "PathPrefix"][0], value: p}}]
					backendRefs: [{name: _service, port: n}]
				}]
			}
		}
	}
}

patchOutputs: {
	if parameter.existingServiceName == _|_ for s in _existing {
		(s.key): spec: {
			// +patchStrategy=replace
			ports: _merged
		}
	}
}
