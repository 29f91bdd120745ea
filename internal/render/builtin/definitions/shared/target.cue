// The workload's pod: its JSON pointer, its spec, its containers, and the index of the main one.
_target: [
	if context.output.kind == "CronJob" {
		path:       "/spec/jobTemplate/spec/template/spec"
		pod:        context.output.spec.jobTemplate.spec.template.spec
		containers: pod.containers
	},
	if context.output.kind == "Pod" {
		path:       "/spec"
		pod:        context.output.spec
		containers: pod.containers
	},
	{
		path:       "/spec/template/spec"
		pod:        context.output.spec.template.spec
		containers: pod.containers
	},
][0]

_main: [for i, c in _target.containers if c.name == context.name {i}, 0][0]
