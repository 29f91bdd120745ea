// Adds a container to the pod.
parameter: {
	name: string
	// Mounts volumes that the component declares.
	volumes?: [...{name: string, path: string}]
	ports?: [...{containerPort: int, name?: string, protocol?: "TCP" | "UDP" | "SCTP", hostPort?: int}]
}

_container: {
	name: parameter.name
	if parameter.ports != _|_ {ports: parameter.ports}
	if parameter.volumes != _|_ {
		volumeMounts: [for v in parameter.volumes {name: v.name, mountPath: v.path}]
	}
}

errs: [for c in _target.containers if c.name == parameter.name {"name is that of a container that the pod already has"}]

// +patchStrategy=jsonPatch
patch: {
	operations: [{op: "add", path: "\(_target.path)/containers/-", value: _container}]
}
