// Sets the main container's requests and limits.
parameter: {
	// Each is both the request and the limit, unless requests or limits is given.
	cpu?:      number | string
	memory?:   number | string
	requests?: #Amounts
	limits?:   #Amounts
}

#Amounts: {
	cpu:    *1 | number | string
	memory: *"2048Mi" | number | string
}

_before: [if _target.containers[_main].resources != _|_ {_target.containers[_main].resources}, {}][0]

_set: {
	for side in ["requests", "limits"] {
		if parameter[side] != _|_ {(side): parameter[side]}
		if parameter[side] == _|_ for r in ["cpu", "memory"] if parameter[r] != _|_ {(side): (r): parameter[r]}
	}
}

// +patchStrategy=jsonPatch
patch: {
	operations: [{
		op:   "add"
		path: "\(_target.path)/containers/\(_main)/resources"
		value: {
			for side, amounts in _before {
				if _set[side] == _|_ {(side): amounts}
				if _set[side] != _|_ for r, amount in amounts if _set[side][r] == _|_ {(side): (r): amount}
			}
			for side, amounts in _set for r, amount in amounts {(side): (r): amount}
		}
	}]
}
