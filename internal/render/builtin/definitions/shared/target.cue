// The workload's pod: its JSON pointer, its containers, and the index of the main one.
_target: [
	if context.output.kind == "CronJob" {
		path:       "/spec/jobTemplate/spec/template/spec"
		containers: context.output.spec.jobTemplate.spec.template.spec.containers
	},
	if context.output.kind == "Pod" {
		path:       "/spec"
		containers: context.output.spec.containers
	},
	{
		path:       "/spec/template/spec"
		containers: context.output.spec.template.spec.containers
	},
][0]

_main: [for i, c in _target.containers if c.name == context.name {i}, 0][0]
