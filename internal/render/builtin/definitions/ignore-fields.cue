// Names fields that are set when an object is created, and afterwards left to other writers.
import (
	"list"
	"strings"
)

parameter: rules: [...{
	paths: [...string]
	// The default is every kind, and every name.
	kinds?: [...string]
	names?: [...string]
}]

#Annotation: {
	object: _
	_name:  *object.metadata.name | context.name
	// The first rule that fits decides.
	_paths: [
		for r in parameter.rules
		if [if r.kinds != _|_ {list.Contains(r.kinds, object.kind)}, true][0]
		if [if r.names != _|_ {list.Contains(r.names, _name)}, true][0] {r.paths},
		[],
	][0]
	patch: {
		if len(_paths) > 0 {
			metadata: annotations: "trimtab.dev/ignore-fields": strings.Join(_paths, ",")
		}
	}
}

if context.output != _|_ {
	patch: (#Annotation & {object: context.output}).patch
}

patchOutputs: {
	if context.outputs != _|_ for key, o in context.outputs {(key): (#Annotation & {object: o}).patch}
}
