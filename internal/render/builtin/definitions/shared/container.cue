// The container. Another file may add to _container.
parameter: {
	image:            string
	imagePullPolicy?: "Always" | "IfNotPresent" | "Never"
	cmd?: [...string]
	args?: [...string]
	env?: [...#Variable]
	livenessProbe?:  #Probe
	readinessProbe?: #Probe
	startupProbe?:   #Probe
}

_container: {
	image: parameter.image
	if parameter.imagePullPolicy != _|_ {imagePullPolicy: parameter.imagePullPolicy}
	if parameter.cmd != _|_ {command: parameter.cmd}
	if parameter.args != _|_ {args: parameter.args}
	if parameter.env != _|_ {env: parameter.env}
	if parameter.livenessProbe != _|_ {livenessProbe: parameter.livenessProbe}
	if parameter.readinessProbe != _|_ {readinessProbe: parameter.readinessProbe}
	if parameter.startupProbe != _|_ {startupProbe: parameter.startupProbe}
}

#Variable: {
	name:   string
	value?: string
	valueFrom?: {
		secretKeyRef?: {name: string, key: string, optional?: bool}
		configMapKeyRef?: {name: string, key: string, optional?: bool}
		fieldRef?: {fieldPath: string, apiVersion?: string}
		resourceFieldRef?: {resource: string, containerName?: string, divisor?: string}
	}
}

#Probe: {
	exec?: command: [...string]
	httpGet?: {
		port:    int | string
		path?:   string
		host?:   string
		scheme?: "HTTP" | "HTTPS"
		httpHeaders?: [...{name: string, value: string}]
	}
	tcpSocket?: {port: int | string, host?: string}
	grpc?: {port: int, service?: string}
	initialDelaySeconds?: int
	periodSeconds?:       int
	timeoutSeconds?:      int
	successThreshold?:    int
	failureThreshold?:    int
}
