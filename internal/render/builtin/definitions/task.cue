// A Job, which runs to completion.
output: {
	apiVersion: "batch/v1"
	kind:       "Job"
	metadata: name: context.name
	spec: _job
}
