// Runs the pods as a ServiceAccount, which it can also create and give permissions to.
parameter: {
	name:   string
	create: *false | bool
	privileges?: [...{
		verbs: [...string]
		apiGroups?: [...string]
		resources?: [...string]
		resourceNames?: [...string]
		nonResourceURLs?: [...string]
		scope: *"namespace" | "cluster"
	}]
}

_roles: [
	{scope: "namespace", key: "role", kind: "Role", name: parameter.name},
	{scope: "cluster", key: "cluster-role", kind: "ClusterRole", name: "\(context.namespace):\(parameter.name)"},
]

outputs: {
	if parameter.create {
		"service-account": {apiVersion: "v1", kind: "ServiceAccount", metadata: name: parameter.name}
	}

	if parameter.privileges != _|_ for role in _roles
	let granted = [for p in parameter.privileges if p.scope == role.scope {
		for field, value in p if field != "scope" {(field): value}
	}]
	if len(granted) > 0 {
		(role.key): {
			apiVersion: "rbac.authorization.k8s.io/v1"
			kind:       role.kind
			metadata: name: role.name
			rules: granted
		}
		"\(role.key)-binding": {
			apiVersion: "rbac.authorization.k8s.io/v1"
			kind:       "\(role.kind)Binding"
			metadata: name: role.name
			roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: role.kind, name: role.name}
			subjects: [{kind: "ServiceAccount", name: parameter.name, namespace: context.namespace}]
		}
	}
}

// +patchStrategy=jsonPatch
patch: {
	operations: [{op: "add", path: "\(_target.path)/serviceAccountName", value: parameter.name}]
}
