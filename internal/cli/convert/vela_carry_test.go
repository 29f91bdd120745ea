package convert

import (
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestApplyOnceBecomesIgnoredFields(t *testing.T) {
	policy := func(rule string) string {
		return shop(`policies: [{name: p, type: apply-once, properties: {enable: true, rules: [` + rule + `]}}]`)
	}
	result := convertClean(t, policy(`{selector: {componentNames: [web], resourceTypes: [Deployment]},
  strategy: {path: [spec.replicas, "spec.template.spec.containers[0].resources"]}}`))
	components := ofKind[v1alpha1.Application](t, result, "Application")[0].Spec.Components
	last := components[0].Traits[len(components[0].Traits)-1]
	check(t, "the last trait", `ignore-fields {"rules":[{"kinds":["Deployment"],"paths":["spec.replicas","spec.template.spec.containers[*].resources"]}]}`,
		last.Type+" "+string(last.Properties.Raw))
	check(t, "the traits of the other component", 0, len(components[1].Traits))
	checkWithheld(t, "spec.policies[0].properties.rules[0]", policy(`{selector: {traitTypes: [expose]}, strategy: {path: ["*"]}}`))
}

func TestPausedBecomesSuspended(t *testing.T) {
	paused := strings.Replace(shop(`policies: [{name: eu, type: topology, properties: {clusters: [eu]}}]`),
		"name: shop", `name: shop, labels: {controller.core.oam.dev/pause: "true"}`, 1)
	objects := byName(convertClean(t, paused))
	checkYAML(t, "true", objects["Application shop"], "spec", "suspend")
	checkYAML(t, "true", objects["ApplicationBinding shop-eu"], "spec", "suspend")
}

const fleetFile = `import (
	"strings"
	"strconv"
)

fleet: {
	type:        "component"
	description: "A custom workload."
	labels: tier: "gold"
	attributes: {
		workload: type: "autodetects.core.oam.dev"
		status: healthPolicy: {
			isHealth: strconv.Atoi(context.output.status.ready) > 0
		}
	}
}
template: {
	output: {apiVersion: "example.com/v1", kind: "Fleet", spec: name: strings.ToUpper(context.name)}
	parameter: {}
}
`

func fromCUE(t *testing.T, text string) string {
	t.Helper()
	return string(must(FromCUE([]byte(text)))(t))
}

func TestCUEDefinitions(t *testing.T) {
	definition := byName(convertClean(t, fromCUE(t, strings.ReplaceAll(fleetFile, "\n", "\r\n"))))["ComponentDefinition fleet"]
	checkYAML(t, `{custom.definition.oam.dev/tier: gold}`, definition, "metadata", "labels")
	checkYAML(t, `"import \"strconv\"\nisHealth: strconv.Atoi(context.output.status.ready) > 0\n"`, definition, "spec", "status", "healthPolicy")
	for text, want := range map[string]string{
		"a: 1":                           "not a KubeVela definition",
		"a: {}\nb: {}\ntemplate: x: 1":   "not a KubeVela definition",
		"a: type: \"x\"\ntemplate: x: 1": "a.type must be one of",
		"a: {\n\n b: }":                  "invalid CUE on line 3",
	} {
		if _, err := FromCUE([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("FromCUE(%q) = %v, want an error with %q", text, err, want)
		}
	}
}

func TestTraitsApplyAsInKubeVela(t *testing.T) {
	trait := fromCUE(t, `zone: {type: "trait", attributes: appliesToWorkloads: ["webservice"]}
template: patch: spec: zone: "a"`)
	app := func(component string) string {
		return `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: a}, spec: {components: [{name: c, ` + component + `}]}}`
	}
	objects := byName(convertClean(t, fromCUE(t, fleetFile), trait, app(`type: fleet, traits: [{type: zone}, {type: scaler}]`)))
	checkYAML(t, "[fleet, webservice]", objects["TraitDefinition zone"], "spec", "appliesToWorkloads")
	checkYAML(t, "null", objects["TraitDefinition scaler"], "spec", "appliesToWorkloads")
	check(t, "a Job cannot be scaled", []string{"lost spec.components[0]"}, losses(convertLossy(t, app(`type: task, properties: {image: i}, traits: [{type: scaler}]`))))
}
