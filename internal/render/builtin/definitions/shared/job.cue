// The Job's spec.
parameter: {
	// How many pods run at once, each of which must succeed.
	count:                  *1 | int & >=0
	restart:                *"Never" | "OnFailure"
	backoffLimit?:          int & >=0
	activeDeadlineSeconds?: int & >0
}

_job: {
	parallelism: parameter.count
	completions: parameter.count
	if parameter.backoffLimit != _|_ {backoffLimit: parameter.backoffLimit}
	if parameter.activeDeadlineSeconds != _|_ {activeDeadlineSeconds: parameter.activeDeadlineSeconds}
	template: _pod
	template: spec: restartPolicy: parameter.restart
}
