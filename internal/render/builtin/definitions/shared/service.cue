// The Service of this name that the component or an earlier trait has made, if any. It gains
// those of _ports that it lacks, since two objects cannot have one name.
_existing: [
	if context.outputs != _|_
	for k, o in context.outputs
	if o.kind == "Service" && o.metadata.name != _|_
	if o.metadata.name == _service {key: k, ports: o.spec.ports},
]

_wanted: {for i, q in _ports {"\(q.port)/\(q.protocol)": "\(i)": q}}
_present: [for s in _existing for p in s.ports {id: "\(p.port)/\(*p.protocol | "TCP")", port: p}]
_isPresent: {for p in _present {(p.id): true}}

_merged: [
	for p in _present {
		if _wanted[p.id] != _|_ for q in _wanted[p.id] if q.nodePort != _|_ && p.port.nodePort == _|_ {nodePort: q.nodePort}
		p.port
	},
	for q in _ports if _isPresent["\(q.port)/\(q.protocol)"] == _|_ {q},
]
