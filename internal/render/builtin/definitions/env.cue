// Sets and removes environment variables, in one container or in several.
import (
	"list"
	"regexp"
	"strings"
)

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

// Kubernetes expands $(NAME) only from earlier variables. So a variable moves to just after the last one that it names,
// if the trait sets either of them. All others keep their order.
#Ordered: {
	given: [...]
	set: [string]: string

	_at: {for i, v in given {(v.name): "\(i)": i}}
	// The positions of the variables that each names. $$ is an escaped $.
	_needs: {
		for i, v in given if v.value != _|_ if regexp.Match(#"\$\("#, v.value) {
			"\(i)": [
				for piece in strings.Split(v.value, "$$") if regexp.Match(#"\$\([^)]+\)"#, piece)
				for match in regexp.FindAllSubmatch(#"\$\(([^)]+)\)"#, piece, -1)
				if match[1] != v.name && _at[match[1]] != _|_ {
					at: list.Min([for j in _at[match[1]] {j}])
					// An order that the component gave stays, unless what is named has itself moved.
					ours: set[v.name] != _|_ || set[match[1]] != _|_ || at < i
				},
			]
		}
	}
	// Each pass settles one more link of a chain of references.
	_passes: list.Min([len(_needs), 16])
	_rank: "0": [for i, _ in given {i * 100}]
	for pass in list.Range(1, _passes+1, 1) {
		_rank: "\(pass)": [for i, rank in _rank["\(pass-1)"] {
			list.Max([rank, if _needs["\(i)"] != _|_ for n in _needs["\(i)"] if n.ours {_rank["\(pass-1)"][n.at] + 1}])
		}]
	}
	_ranked: [for i, v in given {rank: _rank["\(_passes)"][i], variable: v}]

	result: [for r in list.Sort(_ranked, {x: _, y: _, less: x.rank < y.rank}) {r.variable}]
}

// +patchStrategy=jsonPatch
patch: {
	operations: [for c in _changes if c.index >= 0 {
		let container = _target.containers[c.index]
		let before = [if !c.change.replace && container.env != _|_ for v in container.env {v}]
		let had = {for v in before {(v.name): true}}
		let removed = {for n in c.change.unset {(n): true}}
		op:   "add"
		path: "\(_target.path)/containers/\(c.index)/env"
		value: (#Ordered & {
			set: c.change.env
			given: [
				for v in before if removed[v.name] == _|_ {
					if c.change.env[v.name] == _|_ {v}
					if c.change.env[v.name] != _|_ {name: v.name, value: c.change.env[v.name]}
				},
				for n, text in c.change.env if had[n] == _|_ && removed[n] == _|_ {name: n, value: text},
			]
		}).result
	}]
}
