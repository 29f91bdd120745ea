// Creates claims, ConfigMaps and Secrets, and gives them to the main container as volumes or variables.
parameter: {
	pvc?: [...{
		#Source
		mountPath:   string
		volumeMode:  *"Filesystem" | "Block"
		accessModes: *["ReadWriteOnce"] | [...string]
		volumeName?:       string
		storageClassName?: string
		resources?: {requests?: storage: string, limits?: storage: string}
		dataSource?:    #Reference
		dataSourceRef?: #Reference
		selector?: {
			matchLabels?: [string]: string
			matchExpressions?: [...{key: string, operator: string, values?: [...string]}]
		}
	}]
	configMap?: [...{
		#Source
		#Files
		data?: [string]: string
		mountToEnv?: {envName: string, configMapKey: string}
		mountToEnvs?: [...{envName: string, configMapKey: string}]
	}]
	secret?: [...{
		#Source
		#Files
		data?: [string]:       string
		stringData?: [string]: string
		mountToEnv?: {envName: string, secretKey: string}
		mountToEnvs?: [...{envName: string, secretKey: string}]
	}]
	emptyDir?: [...{name: string, mountPath: string, subPath?: string, medium?: "" | "Memory"}]
	hostPath?: [...{
		name:      string
		path:      string
		mountPath: string
		type:      *"Directory" | "DirectoryOrCreate" | "File" | "FileOrCreate" | "Socket" | "CharDevice" | "BlockDevice"
	}]
}

// With mountOnly, the object exists already.
#Source: {name: string, mountOnly: *false | bool, subPath?: string, readOnly?: bool}
#Files: {mountPath?: string, defaultMode?: int, items?: [...{key: string, path: string, mode: *0o777 | int}]}
#Reference: {name: string, kind: string, apiGroup?: string}

_prefixes: {pvc: "pvc", configMap: "configmap", secret: "secret", emptyDir: "emptydir", hostPath: "hostpath"}

_all: [
	for t in ["pvc", "configMap", "secret", "emptyDir", "hostPath"] if parameter[t] != _|_
	for v in parameter[t] {type: t, given: v, key: "\(_prefixes[t])-\(v.name)", block: (*v.volumeMode | "") == "Block"},
]
_mounted: [for s in _all if s.given.mountPath != _|_ {s}]

_added: {
	// A source that is mounted twice is declared by its first mount.
	volumes: [for i, s in _mounted if len([for j, other in _mounted if j < i && other.key == s.key {j}]) == 0 {
		let files = {for field in ["defaultMode", "items"] if s.given[field] != _|_ {(field): s.given[field]}}
		name: s.key
		if s.type == "pvc" {persistentVolumeClaim: claimName: s.given.name}
		if s.type == "configMap" {configMap: {files, name: s.given.name}}
		if s.type == "secret" {secret: {files, secretName: s.given.name}}
		if s.type == "emptyDir" {emptyDir: {if s.given.medium != _|_ {medium: s.given.medium}}}
		if s.type == "hostPath" {hostPath: {path: s.given.path, type: s.given.type}}
	}]
	volumeMounts: [for s in _mounted if !s.block {
		name: s.key
		for field in ["mountPath", "subPath", "readOnly"] if s.given[field] != _|_ {(field): s.given[field]}
	}]
	volumeDevices: [for s in _mounted if s.block {name: s.key, devicePath: s.given.mountPath}]
	env: [
		for s in _all
		for e in [if s.given.mountToEnv != _|_ {s.given.mountToEnv}, if s.given.mountToEnvs != _|_ for each in s.given.mountToEnvs {each}] {
			name: e.envName
			valueFrom: "\(s.type)KeyRef": {name: s.given.name, key: e["\(s.type)Key"]}
		},
	]
}

// Each list to extend, and the field by which an added item replaces one that is there.
_lists: [
	{field: "volumes", key: "name", owner: _target.pod, path: _target.path},
	for f, k in {volumeMounts: "mountPath", volumeDevices: "devicePath", env: "name"} {
		field: f, key: k, owner: _target.containers[_main], path: "\(_target.path)/containers/\(_main)"
	},
]

// +patchStrategy=jsonPatch
patch: {
	operations: [for l in _lists if len(_added[l.field]) > 0 {
		let replaced = {for item in _added[l.field] {(item[l.key]): true}}
		let kept = [if l.owner[l.field] != _|_ for item in l.owner[l.field] if replaced[item[l.key]] == _|_ {item}]
		op:   "add"
		path: "\(l.path)/\(l.field)"
		// Variables come first, so that the container's own can name them.
		if l.field == "env" {value: [for item in _added.env {item}, for item in kept {item}]}
		if l.field != "env" {value: [for item in kept {item}, for item in _added[l.field] {item}]}
	}]
}

outputs: {
	for s in _all if s.given.mountOnly != _|_ if !s.given.mountOnly {
		(s.key): {
			apiVersion: "v1"
			kind: {pvc: "PersistentVolumeClaim", configMap: "ConfigMap", secret: "Secret"}[s.type]
			metadata: name: s.given.name
			for field in ["data", "stringData"] if s.given[field] != _|_ {(field): s.given[field]}
			if s.type == "pvc" {
				spec: {
					for field in ["accessModes", "volumeMode", "volumeName", "storageClassName", "resources", "dataSource", "dataSourceRef", "selector"]
					if s.given[field] != _|_ {(field): s.given[field]}

					resources: requests: storage: *"8Gi" | string
				}
			}
		}
	}
}
