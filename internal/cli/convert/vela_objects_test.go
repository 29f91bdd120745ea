package convert

import (
	"slices"
	"strings"
	"testing"
)

// inTwoNamespaces delivers one component to the namespaces test and live of a cluster.
func inTwoNamespaces(cluster, component string) string {
	topology := func(namespace string) string {
		return `{name: ` + namespace + `, type: topology, properties: {clusters: [` + cluster + `], namespace: ` + namespace + `}}`
	}
	return `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: a}, spec: {components: [{name: c, ` + component + `}],
  policies: [` + topology("test") + `, ` + topology("live") + `]}}`
}

func TestVelaTopologyOverrulesAnObjectsNamespace(t *testing.T) {
	const object = `{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: live}}`
	for _, component := range []string{`type: k8s-objects, properties: {objects: [` + object + `]}`, `type: raw, properties: ` + object} {
		objects := renderAll(t, convertClean(t, inTwoNamespaces("local", component)))
		checkYAML(t, `test`, objects["a-test: ConfigMap x"], "metadata", "namespace")
		checkYAML(t, `live`, objects["a-live: ConfigMap x"], "metadata", "namespace")
	}

	definition := `{apiVersion: core.oam.dev/v1beta1, kind: ComponentDefinition, metadata: {name: fixed}, spec: {schematic: {cue: {
  template: 'output: {apiVersion: "v1", kind: "ConfigMap", metadata: namespace: "live"}'}}}}`
	result := must(Convert(t.Context(), parse(t, definition, inTwoNamespaces("local", `type: fixed`)), Options{Renderer: renderer}))(t)
	if len(result.Objects) != 1 || !slices.Contains(losses(result), "safeguard spec.components[0]") {
		t.Errorf("want only the definition, and a safeguard for its namespace; got %d objects and %v", len(result.Objects), result.Findings)
	}
}

func TestVelaBindingsCannotShareAnObject(t *testing.T) {
	const role = `type: raw, properties: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}`
	for _, cluster := range []string{"local", "eu"} {
		check(t, "losses in cluster "+cluster, []string{"lost"}, losses(convertLossy(t, inTwoNamespaces(cluster, role))))
	}
	convertClean(t, strings.Replace(inTwoNamespaces("eu", role), "[eu]", "[us]", 1))
}

func TestVelaNotesHowObjectsDiffer(t *testing.T) {
	result := convertClean(t, `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: a, labels: {team: web}}, spec: {components: [
  {name: migrate, type: task, properties: {image: x}}, {name: old, type: raw, properties: {apiVersion: extensions/v1beta1, kind: Ingress}}]}}`)
	for _, want := range []string{"stay on the Application", `"a-migrate"`, "Kubernetes 1.22"} {
		if !slices.ContainsFunc(result.Findings, func(f Finding) bool { return strings.Contains(f.Message, want) }) {
			t.Errorf("no note says %s: %v", want, result.Findings)
		}
	}
}
