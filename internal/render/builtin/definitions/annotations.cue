// Sets annotations on the workload and its pods.
_metadata: annotations: parameter
