package convert

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

const blog = `{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: blog}, spec: {
  workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, metadata: {labels: {tier: front}}, spec: {osType: linux, arch: i386, containers: [{
    name: app, image: "blog:1", imagePullSecret: pull, ports: [{name: http, containerPort: 80}],
    env: [{name: PORT, value: 80}, {name: KEY, fromSecret: {name: keys, key: api}}],
    config: [{path: /etc/blog/a.conf, value: text}, {path: /etc/blog/key, fromSecret: {name: keys, key: tls}}],
    readinessProbe: {httpGet: {path: /, port: 80}},
    resources: {cpu: {required: 0.5}, memory: {required: 1Gi}, volumes: [{name: data, mountPath: /data, accessMode: RO, disk: {required: 1Gi}}]}}]}},
  parameters: [{name: called, fieldPaths: [metadata.name]}, {name: image, required: true, fieldPaths: ["spec.containers[0].image"]},
    {name: port, fieldPaths: ["spec.containers[0].env[0].value"]}, {name: protocol, fieldPaths: ["spec.containers[0].ports[0].protocol"]}]}}`

func configuration(name, use string) string {
	return `{apiVersion: core.oam.dev/v1alpha2, kind: ApplicationConfiguration, metadata: {name: ` + name + `}, spec: {components: [{componentName: blog, ` + use + `}]}}`
}

func TestContainerizedWorkload(t *testing.T) {
	objects := renderAll(t, convertClean(t, blog, configuration("a", `
  parameterValues: [{name: called, value: news}, {name: image, value: "blog:2"}, {name: port, value: 81}],
  traits: [{trait: {apiVersion: core.oam.dev/v1alpha2, kind: ManualScalerTrait, spec: {replicaCount: 3}}},
    {trait: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 9}}}],
  scopes: [{scopeRef: {kind: HealthScope, name: h}}]`)))
	check(t, "objects", []string{
		"a: ConfigMap news-config", "a: Deployment news", "a: HorizontalPodAutoscaler a-blog-horizontalpodautoscaler", "a: PersistentVolumeClaim news-data", "a: Service news",
	}, slices.Sorted(maps.Keys(objects)))
	checkYAML(t, `3`, objects["a: Deployment news"], "spec", "replicas")
	checkYAML(t, `news`, objects["a: HorizontalPodAutoscaler a-blog-horizontalpodautoscaler"], "spec", "scaleTargetRef", "name")
	checkYAML(t, `{app-a-conf: text}`, objects["a: ConfigMap news-config"], "data")
	checkYAML(t, `{nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: "386"}, imagePullSecrets: [{name: pull}],
  containers: [{name: app, image: "blog:2", ports: [{name: http, containerPort: 80}], readinessProbe: {httpGet: {path: /, port: 80}},
    env: [{name: PORT, value: "81"}, {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: api}}}], resources: {requests: {cpu: 0.5, memory: 1Gi}},
    volumeMounts: [{name: config-files, mountPath: /etc/blog/a.conf, subPath: app-a-conf, readOnly: true},
      {name: secret-keys, mountPath: /etc/blog/key, subPath: tls, readOnly: true}, {name: data, mountPath: /data, readOnly: true}]}],
  volumes: [{name: secret-keys, secret: {secretName: keys, items: [{key: tls, path: tls}]}},
    {name: data, persistentVolumeClaim: {claimName: news-data}}, {name: config-files, configMap: {name: news-config}}]}`,
		objects["a: Deployment news"], "spec", "template", "spec")
}

func TestTwoConfigurationsRunSideBySide(t *testing.T) {
	const use = `parameterValues: [{name: image, value: x}]`
	named := strings.Replace(blog, "metadata: {labels", "metadata: {name: fixed, labels", 1)
	apart := renderAll(t, convertClean(t, blog, configuration("a", use)))
	maps.Copy(apart, renderAll(t, convertClean(t, blog, configuration("b", use))))
	for _, component := range []string{blog, named} {
		objects := renderAll(t, convertClean(t, component, configuration("a", use), configuration("b", use)))
		check(t, "objects, converted apart and together", apart, objects)
	}
	set := func(object string, path ...string) labels.Set {
		out := labels.Set{}
		for key, value := range dig(apart[object].Object, path...).(map[string]any) {
			out[key] = value.(string)
		}
		return out
	}
	for _, service := range []string{"a", "b"} {
		for _, pods := range []string{"a", "b"} {
			selects := set(service+": Service "+service+"-blog", "spec", "selector").AsSelector().
				Matches(set(pods+": Deployment "+pods+"-blog", "spec", "template", "metadata", "labels"))
			check(t, "Service "+service+" selects the pods of "+pods, service == pods, selects)
		}
	}
}

func TestParametersAreTyped(t *testing.T) {
	for use, want := range map[string]string{
		``: "image",
		`parameterValues: [{name: image, value: x}, {name: colour, value: red}]`: "colour",
		`parameterValues: [{name: image, value: [x]}]`:                           "string",
	} {
		result := convertLossy(t, blog, configuration("a", use))
		if !slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Severity == Lost && strings.Contains(f.Message, want) }) {
			t.Errorf("%s: no loss names %s: %v", use, want, result.Findings)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for _, text := range []string{
		`\(context.name)`, `"} x: {"`, `C:\new`, "a\nb\r\t\x00", `"""`, "// +patchKey=x", "é\u2028\ufeff😀", "context", "parameter", "_hidden", "#Def", "if", "string", "null",
	} {
		quoted := string(must(json.Marshal(text))(t))
		quoted = strings.NewReplacer("\ufeff", `\ufeff`).Replace(quoted)
		component := strings.ReplaceAll(`{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: blog}, spec: {
  workload: {apiVersion: example.com/v1, kind: Thing, spec: {TEXT: TEXT, one: TEXT, two: other, none: null}, TEXT: 1},
  parameters: [{name: TEXT, description: TEXT, fieldPaths: [spec.one, spec.two, spec.unset]}, {name: typed, fieldPaths: [spec.more.unset]}]}}`, "TEXT", quoted)
		object := renderAll(t, convertClean(t, component, configuration("a", "")))["a: Thing a-blog"]
		check[any](t, quoted, map[string]any{text: text, "one": text, "two": "other", "none": nil, "more": map[string]any{}}, object.Object["spec"])
	}
}

func TestPlainDeploymentSelectsOnlyItsOwnPods(t *testing.T) {
	objects := renderAll(t, convertClean(t, configuration("a", ""),
		`{apiVersion: core.oam.dev/v1alpha2, kind: WorkloadDefinition, metadata: {name: server}, spec: {definitionRef: {name: deployments.apps}}}`,
		`{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: blog}, spec: {workload: {type: server, spec: {selector: {matchLabels: {app: blog}}}}}}`))
	checkYAML(t, `{app: blog, app.oam.dev/component: a-blog}`, objects["a: Deployment a-blog"], "spec", "selector", "matchLabels")
}

func TestComponentHidesNoBuiltIn(t *testing.T) {
	rename := strings.NewReplacer("name: blog}", "name: worker}", "componentName: blog", "componentName: worker")
	result := convertClean(t, rename.Replace(blog), rename.Replace(configuration("a", `parameterValues: [{name: image, value: x}]`)))
	check(t, "objects", []string{"Application a", "ComponentDefinition worker-oam"}, slices.Sorted(maps.Keys(byName(result))))
}

func TestAutoscalerPointsAtTheWorkloadsKind(t *testing.T) {
	objects := renderAll(t, convertClean(t,
		`{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: blog}, spec: {workload: {apiVersion: apps/v1, kind: StatefulSet}}}`,
		configuration("a", `traits: [{trait: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {maxReplicas: 9}}}]`)))
	checkYAML(t, `{apiVersion: apps/v1, kind: StatefulSet, name: a-blog}`, objects["a: HorizontalPodAutoscaler h"], "spec", "scaleTargetRef")
}
