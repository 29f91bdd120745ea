// The Service of this name that the component or an earlier trait has made, if any. It gains
// those of _ports that it lacks, since two objects cannot have one name.
_existing: [
	if context.outputs != _|_
	for k, o in context.outputs
	if o.kind == "Service" && o.metadata.name != _|_
	if o.metadata.name == _service {key: k, ports: o.spec.ports},
]

_merged: [
	for s in _existing for p in s.ports {
		for q in _ports if q.port == p.port && q.protocol == (*p.protocol | "TCP") && q.nodePort != _|_ && p.nodePort == _|_ {
			nodePort: q.nodePort
		}
		p
	},
	for q in _ports
	if len([for s in _existing for p in s.ports if q.port == p.port && q.protocol == (*p.protocol | "TCP") {p}]) == 0 {q},
]
