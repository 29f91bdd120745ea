// The workload, a Deployment unless _kind says otherwise. It has no replicas, which are left to a scaler or an autoscaler.
parameter: addRevisionLabel: *false | bool

_kind: *"Deployment" | string

output: {
	apiVersion: "apps/v1"
	kind:       _kind
	metadata: name: context.name
	spec: {
		selector: matchLabels: "app.oam.dev/component": context.name
		template: _pod
		if parameter.addRevisionLabel {
			template: metadata: labels: "app.oam.dev/revision": context.revision
		}
	}
}
