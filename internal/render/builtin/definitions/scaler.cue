// Sets the number of replicas.
parameter: replicas: *1 | int & >=0

// +patchStrategy=jsonMergePatch
patch: {
	spec: replicas: parameter.replicas
}
