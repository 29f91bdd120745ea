// Sets labels on the workload and its pods.
_metadata: labels: parameter

errs: [
	if context.output.spec.selector.matchLabels != _|_
	for key, selected in context.output.spec.selector.matchLabels
	if parameter[key] != _|_
	if parameter[key] != selected {"\(key) is in the workload's selector, so it cannot be changed"},
]
