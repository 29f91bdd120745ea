// Sets and removes environment variables, in one container or in several.
parameter: {
	#Change
	containers?: [...#Change]
}

#Change: {
	// The default is the main container.
	containerName: *"" | string
	env: [string]: string
	unset: [...string]
	// Drops every variable that the container had.
	replace: *false | bool
}

_changes: [
	for c in [parameter, if parameter.containers != _|_ for each in parameter.containers {each}]
	if len(c.env) > 0 || len(c.unset) > 0 || c.replace {
		change: c
		index: [
			if c.containerName == "" {_main},
			for i, container in _target.containers if container.name == c.containerName {i},
			-1,
		][0]
	},
]

errs: [
	for c in _changes if c.index < 0 {
		"containerName matches no container: leave it out for the main one, which is \(_target.containers[_main].name)"
	},
	for i, c in _changes for j, d in _changes if i < j && c.index == d.index && c.index >= 0 {
		"container \(_target.containers[c.index].name) is changed twice: give its variables in one place"
	},
]

// +patchStrategy=jsonPatch
patch: {
	operations: [for c in _changes if c.index >= 0 {
		let container = _target.containers[c.index]
		let before = [if !c.change.replace && container.env != _|_ for v in container.env {v}]
		let had = {for v in before {(v.name): true}}
		let removed = {for n in c.change.unset {(n): true}}
		op:   "add"
		path: "\(_target.path)/containers/\(c.index)/env"
		// A variable keeps its place, since later ones may refer to it.
		value: [
			for v in before if removed[v.name] == _|_ {
				if c.change.env[v.name] == _|_ {v}
				if c.change.env[v.name] != _|_ {name: v.name, value: c.change.env[v.name]}
			},
			for n, text in c.change.env if had[n] == _|_ && removed[n] == _|_ {name: n, value: text},
		]
	}]
}
