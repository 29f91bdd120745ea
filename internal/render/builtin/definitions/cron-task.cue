// A CronJob.
parameter: {
	schedule:                    string
	timeZone?:                   string
	suspend?:                    bool
	concurrencyPolicy?:          "Allow" | "Forbid" | "Replace"
	startingDeadlineSeconds?:    int & >=0
	successfulJobsHistoryLimit?: int & >=0
	failedJobsHistoryLimit?:     int & >=0
	ttlSecondsAfterFinished?:    int & >=0
}

output: {
	apiVersion: "batch/v1"
	kind:       "CronJob"
	metadata: name: context.name
	spec: {
		for field in [
			"schedule", "timeZone", "suspend", "concurrencyPolicy", "startingDeadlineSeconds",
			"successfulJobsHistoryLimit", "failedJobsHistoryLimit",
		] if parameter[field] != _|_ {(field): parameter[field]}

		jobTemplate: {
			metadata: _pod.metadata
			spec:     _job
			if parameter.ttlSecondsAfterFinished != _|_ {
				spec: ttlSecondsAfterFinished: parameter.ttlSecondsAfterFinished
			}
		}
	}
}
