// The pod's volumes, and where the container mounts them.
parameter: {
	volumeMounts?: {
		pvc?: [...{#Mount, claimName: string}]
		configMap?: [...{#Mount, cmName: string, defaultMode?: int, items?: [...#Item]}]
		secret?: [...{#Mount, secretName: string, defaultMode?: int, items?: [...#Item]}]
		emptyDir?: [...{#Mount, medium?: "" | "Memory"}]
		hostPath?: [...{#Mount, path: string, mountPropagation?: "None" | "HostToContainer" | "Bidirectional"}]
	}

	// The older form, which volumeMounts overrules.
	volumes?: [...{
		#Mount
		type: *"emptyDir" | "pvc" | "configMap" | "secret"
		if type == "pvc" {claimName: string}
		if type == "configMap" {cmName: string, defaultMode?: int, items?: [...#Item]}
		if type == "secret" {secretName: string, defaultMode?: int, items?: [...#Item]}
		if type == "emptyDir" {medium?: "" | "Memory"}
	}]
}

#Mount: {name: string, mountPath: string, subPath?: string, readOnly?: bool}
#Item: {key: string, path: string, mode: *0o777 | int}

_mounts: [
	if parameter.volumeMounts != _|_
	for t in ["pvc", "configMap", "secret", "emptyDir", "hostPath"]
	if parameter.volumeMounts[t] != _|_
	for m in parameter.volumeMounts[t] {type: t, given: m},

	if parameter.volumeMounts == _|_ && parameter.volumes != _|_
	for m in parameter.volumes {type: m.type, given: m},
]

_container: {
	if len(_mounts) > 0 {
		volumeMounts: [for m in _mounts {
			for field in ["name", "mountPath", "subPath", "readOnly", "mountPropagation"] if m.given[field] != _|_ {(field): m.given[field]}
		}]
	}
}

_pod: spec: {
	if len(_mounts) > 0 {
		// A volume that is mounted twice is declared by its first mount.
		volumes: [for i, m in _mounts if [for j, n in _mounts if n.given.name == m.given.name {j}][0] == i {
			let files = {for field in ["defaultMode", "items"] if m.given[field] != _|_ {(field): m.given[field]}}
			name: m.given.name
			if m.type == "pvc" {persistentVolumeClaim: claimName: m.given.claimName}
			if m.type == "configMap" {configMap: {files, name: m.given.cmName}}
			if m.type == "secret" {secret: {files, secretName: m.given.secretName}}
			if m.type == "emptyDir" {emptyDir: {if m.given.medium != _|_ {medium: m.given.medium}}}
			if m.type == "hostPath" {hostPath: path: m.given.path}
		}]
	}
}
