// Merges _metadata into the workload and each template inside it. A null removes a key.
parameter: [string]: string | null

// +patchStrategy=jsonMergePatch
patch: {
	metadata: _metadata
	if context.output.spec.template.spec != _|_ {
		spec: template: metadata: _metadata
	}
	if context.output.spec.jobTemplate.spec.template != _|_ {
		spec: jobTemplate: metadata: _metadata
		spec: jobTemplate: spec: template: metadata: _metadata
	}
}
