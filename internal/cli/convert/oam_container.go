package convert

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// pod gathers what the containers of a ContainerizedWorkload need around them.
type pod struct {
	name        expr
	volumes     []any
	volumeNames names
	// sharedVolumes maps the names that containers use to those in the pod.
	sharedVolumes map[string]string
	pullSecrets   []any
	files         map[string]any
	fileKeys      names
	ports         []any
	portNames     names
	portNumbers   map[string]bool
	outputs       map[string]any
}

// containerizedTemplate makes a Deployment, a Service for its ports, a ConfigMap for its files and claims for its disks.
func containerizedTemplate(w *workload) string {
	p := &pod{
		name: w.objectName(), volumeNames: names{filesVolume: true}, sharedVolumes: map[string]string{}, files: map[string]any{},
		fileKeys: names{}, portNames: names{}, portNumbers: map[string]bool{}, outputs: map[string]any{},
	}
	for _, key := range serverSetFields {
		w.get("metadata", key).take()
	}
	spec := w.get("spec")
	if spec.get("containers").empty() {
		spec.get("containers").invalid("is required")
	}
	var containers []any
	for _, container := range spec.get("containers").items() {
		containers = append(containers, p.container(container))
	}
	imports, podAnnotations := "", map[string]any{}
	if len(p.files) > 0 {
		name := suffixed(p.name, "-config")
		p.outputs["config"] = fields("apiVersion", "v1", "kind", "ConfigMap", "metadata", fields("name", name), "data", p.files)
		p.volumes = append(p.volumes, fields("name", filesVolume, "configMap", fields("name", name)))
		// A file that is mounted by itself never changes in a running pod.
		imports = "import (\n  \"crypto/sha256\"\n  \"encoding/hex\"\n  \"encoding/json\"\n)\n\n"
		podAnnotations["trimtab.dev/config-digest"] = expr(`hex.Encode(sha256.Sum256(json.Marshal(outputs.config.data)))`)
	}
	if len(p.ports) > 0 {
		spec.report(Note, "the Service is of type ClusterIP and has every port, where the OAM runtime opened the first port to the outside: "+
			"the expose trait with type LoadBalancer opens it")
		p.outputs["service"] = fields("apiVersion", "v1", "kind", "Service", "metadata", fields("name", p.name),
			"spec", fields("selector", instanceLabels(), "ports", p.ports))
	}
	labels, architecture := textualMap(w.get("metadata", "labels")), spec.get("arch").textual()
	if architecture == "i386" {
		architecture = "386"
	}
	deployment := fields(
		"apiVersion", "apps/v1", "kind", "Deployment",
		"metadata", fields("name", p.name, "labels", labels, "annotations", textualMap(w.get("metadata", "annotations"))),
		"spec", fields("selector", fields("matchLabels", instanceLabels()), "template", fields(
			"metadata", fields("labels", merge(labels, instanceLabels()), "annotations", podAnnotations),
			"spec", fields("containers", containers, "volumes", p.volumes, "imagePullSecrets", p.pullSecrets,
				"nodeSelector", fields("kubernetes.io/os", spec.get("osType").textual(), "kubernetes.io/arch", architecture)),
		)),
	)
	return imports + "output: " + cueText(deployment, "") + "\noutputs: " + cueText(p.outputs, "") + "\n"
}

const filesVolume = "config-files"

func textualMap(n node) map[string]any {
	out := map[string]any{}
	for _, field := range n.fields() {
		out[field.key] = field.textual()
	}
	return out
}

func textualList(n node) []any {
	var out []any
	for _, item := range n.items() {
		out = append(out, item.textual())
	}
	return out
}

func (p *pod) container(n node) map[string]any {
	name := n.get("name").fixed().required()
	if !n.get("image").present() {
		n.get("image").invalid("is required")
	}
	var env, ports, mounts []any
	for _, item := range n.get("env").items() {
		variable := fields("name", item.get("name").textual(), "value", item.get("value").textual())
		if secret := item.get("fromSecret"); secret.present() && !item.get("value").present() {
			variable["valueFrom"] = fields("secretKeyRef", fields("name", secret.get("name").textual(), "key", secret.get("key").textual()))
		}
		env = append(env, variable)
	}
	for _, item := range n.get("ports").items() {
		ports = append(ports, p.port(item))
	}
	for _, item := range n.get("config").items() {
		mounts = append(mounts, p.file(item, name))
	}
	for _, item := range n.get("resources", "volumes").items() {
		mounts = append(mounts, p.volume(item))
	}
	if secret := n.get("imagePullSecret").textual(); secret != nil && !slices.ContainsFunc(p.pullSecrets, func(other any) bool { return dig(other, "name") == secret }) {
		p.pullSecrets = append(p.pullSecrets, fields("name", secret))
	}
	// Probes and security contexts are spelled as in Kubernetes.
	return fields(
		"name", n.get("name").textual(), "image", n.get("image").textual(),
		"command", textualList(n.get("command")), "args", textualList(n.get("args")),
		"env", env, "ports", ports, "volumeMounts", mounts, "resources", resources(n.get("resources")),
		"livenessProbe", n.get("livenessProbe").object(), "readinessProbe", n.get("readinessProbe").object(),
		"securityContext", n.get("securityContext").object(),
	)
}

func (p *pod) port(n node) map[string]any {
	written := n.get("containerPort").fixed().number()
	number, protocol := n.get("containerPort").typed("int"), n.get("protocol").textual()
	if number == nil {
		n.get("containerPort").invalid("is required")
	}
	name := p.portNames.claim(cmp.Or(n.get("name").fixed().text(), fmt.Sprint("port-", written)))
	if key := fmt.Sprint(written, cmp.Or(n.get("protocol").fixed().text(), "TCP")); written == 0 || !p.portNumbers[key] {
		p.portNumbers[key] = true
		p.ports = append(p.ports, fields("name", name, "port", number, "targetPort", number, "protocol", protocol))
	}
	return fields("name", n.get("name").textual(), "containerPort", number, "protocol", protocol)
}

func resources(n node) map[string]any {
	const quantity = "string | number"
	limits := map[string]any{}
	if gpus := n.get("gpu", "required"); gpus.present() {
		gpus.report(Note, "becomes a limit of nvidia.com/gpu")
		limits["nvidia.com/gpu"] = gpus.typed(quantity)
	}
	for _, item := range n.get("extended").items() {
		if _, counted := item.get("required").fixed().value.(int64); counted {
			limits[item.get("name").fixed().required()] = item.get("required").typed("int")
		} else {
			item.drop(Lost, "Kubernetes has extended resources only in whole numbers")
		}
	}
	return fields("limits", limits, "requests", fields(
		"cpu", n.get("cpu", "required").typed(quantity), "memory", n.get("memory", "required").typed(quantity),
	))
}

// file mounts a file at its path, and leaves the rest of the folder as the image has it.
func (p *pod) file(n node, container string) map[string]any {
	written := n.get("path").fixed().required()
	mount := fields("mountPath", n.get("path").textual(), "readOnly", true)
	secret := n.get("fromSecret")
	if n.get("value").present() || !secret.present() {
		key := p.fileKeys.claim(container + "-" + path.Base(strings.TrimSpace(written)))
		p.files[key] = cmp.Or(n.get("value").textual(), any(""))
		mount["name"], mount["subPath"] = filesVolume, key
		return mount
	}
	secret.report(Note, "the file is at %s itself, where the OAM runtime made a folder; a change of the Secret reaches new pods only", written)
	key := secret.get("key").textual()
	mount["name"], mount["subPath"] = p.volumeNames.claim("secret-"+secret.get("name").fixed().text()), key
	p.volumes = append(p.volumes, fields("name", mount["name"], "secret", fields(
		"secretName", secret.get("name").textual(), "items", []any{fields("key", key, "path", key)},
	)))
	return mount
}

// volume mounts a volume. Containers that use one name share it.
func (p *pod) volume(n node) map[string]any {
	written := n.get("name").fixed().required()
	size, ephemeral := n.get("disk", "required").typed("string | number"), n.get("disk", "ephemeral").fixed().flag()
	access := "ReadWriteOnce"
	if n.get("sharingPolicy").fixed().text() == "Shared" {
		access = "ReadWriteMany"
	}
	name, known := p.sharedVolumes[written]
	switch {
	case known:
	case size == nil || ephemeral:
		name = p.volumeNames.claim(written)
		n.report(Note, "becomes an emptyDir, which lasts as long as its pod")
		p.volumes = append(p.volumes, map[string]any{"name": name, "emptyDir": fields("sizeLimit", size)})
	default:
		name = p.volumeNames.claim(written)
		claim := suffixed(p.name, "-"+name)
		n.report(Note, "becomes a PersistentVolumeClaim, which is deleted with the Application")
		p.volumes = append(p.volumes, fields("name", name, "persistentVolumeClaim", fields("claimName", claim)))
		p.outputs["claim-"+name] = fields("apiVersion", "v1", "kind", "PersistentVolumeClaim", "metadata", fields("name", claim),
			"spec", fields("accessModes", []any{access}, "resources", fields("requests", fields("storage", size))))
	}
	p.sharedVolumes[written] = name
	mount := fields("name", name, "mountPath", n.get("mountPath").textual())
	if n.get("accessMode").fixed().text() == "RO" {
		mount["readOnly"] = true
	}
	return mount
}
