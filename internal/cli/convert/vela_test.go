package convert

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// shop is an Application of two components, followed by more of its spec.
func shop(more string) string {
	return `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: shop}, spec: {components: [
  {name: web, type: webservice, properties: {image: "web:1"}, traits: [{type: scaler, properties: {replicas: 2}}]},
  {name: mail, type: worker, properties: {image: "mail:1"}}], ` + more + `}}`
}

// deployments describes each rendered Deployment by its image and replicas.
func deployments(t *testing.T, result Result) []string {
	t.Helper()
	var out []string
	objects := renderAll(t, result)
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		containers, _ := dig(objects[name].Object, "spec", "template", "spec", "containers").([]any)
		if len(containers) > 0 {
			out = append(out, fmt.Sprint(name, " ", dig(containers[0], "image"), " ", dig(objects[name].Object, "spec", "replicas")))
		}
	}
	return out
}

func TestVelaDeploysWhatKubeVelaWould(t *testing.T) {
	const mail, web = "Deployment mail mail:1 <nil>", "Deployment web web:1 2"
	override := func(properties string) string {
		return `policies: [{name: o, type: override, properties: ` + properties + `}]`
	}
	for name, tc := range map[string]struct {
		spec         string
		want, losses []string
	}{
		"no policies":          {want: []string{"shop: " + mail, "shop: " + web}},
		"only this cluster":    {spec: `policies: [{name: here, type: topology, properties: {clusters: [local]}}]`, want: []string{"shop: " + mail, "shop: " + web}},
		"override by type":     {spec: override(`{components: [{type: worker, properties: {image: x}}]}`), want: []string{"shop-local: Deployment mail x <nil>", "shop-local: " + web}},
		"override of all":      {spec: override(`{components: [{traits: [{type: scaler, properties: {replicas: 5}}]}]}`), want: []string{"shop-local: Deployment mail mail:1 5", "shop-local: Deployment web web:1 5"}},
		"wildcard":             {spec: override(`{components: [{name: "w*", properties: {image: x}}]}`), want: []string{"shop-local: " + mail, "shop-local: Deployment web x 2"}},
		"part of a name":       {spec: override(`{components: [{name: ai, properties: {image: x}}]}`), want: []string{"shop-local: Deployment mail x <nil>", "shop-local: " + web}},
		"disabled trait":       {spec: override(`{selector: [web], components: [{name: web, traits: [{type: scaler, disable: true}]}]}`), want: []string{"shop-local: Deployment web web:1 <nil>"}},
		"added component":      {spec: override(`{selector: [new], components: [{name: new, type: worker, properties: {image: x}}]}`), want: []string{"shop-local: Deployment new x <nil>"}},
		"another type":         {spec: override(`{components: [{name: web, type: worker, properties: {image: x}}]}`), want: []string{"shop-local: " + mail, "shop-local: Deployment web x <nil>"}},
		"empty selector":       {spec: override(`{selector: []}`)},
		"override of nothing":  {spec: override(`{components: [{name: zzz}]}`), want: []string{"shop: " + mail, "shop: " + web}, losses: []string{"lost spec.policies[0].properties.components[0]"}},
		"a component left out": {spec: `workflow: {steps: [{name: s, type: apply-component, properties: {component: web}}]}`, want: []string{"shop-local: " + web}},
		"the step's order of policies": {
			spec: `policies: [{name: a, type: override, properties: {selector: [web], components: [{properties: {image: a}}]}},
  {name: b, type: override, properties: {components: [{properties: {image: b}}]}},
  {name: eu, type: topology, properties: {clusters: [eu]}}, {name: unused, type: topology, properties: {clusters: [us]}}],
  workflow: {steps: [{name: s, type: deploy, properties: {policies: [b, eu, a]}}]}`,
			want: []string{"shop-eu: Deployment web a 2"},
		},
		"a destination for each component": {
			spec: `policies: [{name: eu, type: topology, properties: {clusters: [eu]}}], workflow: {steps: [
  {name: s, type: deploy-components, properties: {components: [{name: web, policies: [eu]}, {name: mail}]}}]}`,
			want: []string{"shop-eu: " + web, "shop-local: " + mail},
		},
		"environments in turn": {
			spec: `policies: [{name: p, type: env-binding, properties: {envs: [
  {name: test, placement: {namespaceSelector: {name: test}}, selector: {components: [mail]}},
  {name: live, placement: {clusterSelector: {name: eu}}, patch: {components: [{name: web, properties: {image: x}}]}}]}}],
  workflow: {steps: [{name: a, type: deploy2env, properties: {env: test}}, {name: b, type: deploy2env, properties: {policy: p, env: live}}]}`,
			want:   []string{"shop-live: " + mail, "shop-live: Deployment web x 2", "shop-test: " + mail},
			losses: []string{"lost spec.workflow.steps[1]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := convertLossy(t, shop(tc.spec))
			check(t, "losses", tc.losses, losses(result))
			check(t, "Deployments", tc.want, deployments(t, result))
		})
	}
}

func TestVelaRawTakesOverrides(t *testing.T) {
	objects := renderAll(t, convertClean(t, `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: a}, spec: {
  components: [{name: c, type: raw, properties: {apiVersion: v1, kind: ConfigMap, data: {one: a, two: a}}}],
  policies: [{type: override, properties: {components: [{type: raw, properties: {data: {two: b}}}]}}]}}`))
	checkYAML(t, `{one: a, two: b}`, objects["a-local: ConfigMap c"], "data")
}

func TestVelaTopologiesBecomePlacements(t *testing.T) {
	objects := byName(convertClean(t, shop(`policies: [
  {name: named, type: topology, properties: {clusters: [local, eu, us], namespace: live}},
  {name: edge, type: topology, properties: {clusterLabelSelector: {tier: edge}}}]`)))
	checkYAML(t, `{all: true, targetSelector: {matchExpressions: [{key: trimtab.dev/target, operator: In, values: [eu, us]}]}}`, objects["Placement shop-named"], "spec")
	checkYAML(t, `{all: true, targetSelector: {matchLabels: {tier: edge}}}`, objects["Placement shop-edge"], "spec")
	const kept = `application: shop, overrides: [{component: web, instanceName: web}, {component: mail, instanceName: mail}]`
	checkYAML(t, `{namespace: live, `+kept+`}`, objects["ApplicationBinding shop-named-local"], "spec")
	checkYAML(t, `{namespace: live, placement: shop-named, `+kept+`}`, objects["ApplicationBinding shop-named"], "spec")
	checkYAML(t, `true`, objects["Application shop"], "spec", "bindingsOnly")
}

func TestVelaStepsBecomeDependsOn(t *testing.T) {
	const (
		mail  = `{name: m, type: apply-component, properties: {component: mail}}`
		web   = `{name: w, type: apply-component, properties: {component: web}}`
		claim = `{name: claim, type: apply-object, properties: {value: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}}}}`
	)
	for workflow, want := range map[string]string{
		`steps: [` + mail + `,` + web + `]`:                                          "web[mail] mail[] ",
		`mode: {steps: DAG}, steps: [` + mail + `,` + web + `]`:                      "web[] mail[] ",
		`steps: [{name: g, type: step-group, subSteps: [` + mail + `,` + web + `]}]`: "web[] mail[] ",
		`steps: [` + mail + `,` + claim + `,` + web + `]`:                            "web[mail] mail[] claim[mail] ",
		`steps: [` + web + `, {name: all, type: apply-application}]`:                 "web[] mail[web] ",
	} {
		got := ""
		for _, c := range ofKind[v1alpha1.Application](t, convertClean(t, shop("workflow: {"+workflow+"}")), "Application")[0].Spec.Components {
			got += fmt.Sprint(c.Name, c.DependsOn) + " "
		}
		check(t, workflow, want, got)
	}
}

func TestVelaReadsPoliciesAndWorkflowsOfTheInput(t *testing.T) {
	const policy = `{apiVersion: core.oam.dev/v1alpha1, kind: Policy, metadata: {name: eu}, type: topology, properties: {clusters: [eu]}}`
	workflow := func(more string) string {
		return `{apiVersion: core.oam.dev/v1alpha1, kind: Workflow, metadata: {name: go}, steps: [{name: s, type: deploy, properties: {policies: [eu]}}` + more + `]}`
	}
	app := shop(`workflow: {ref: go}`)
	checkYAML(t, `{trimtab.dev/target: eu}`, byName(convertClean(t, app, policy, workflow("")))["Placement shop-eu"], "spec", "targetSelector", "matchLabels")
	checkWithheld(t, "steps[1]", app, policy, workflow(`, {name: ask, type: suspend}`))
}

func TestVelaDefinitions(t *testing.T) {
	const (
		component = `{apiVersion: core.oam.dev/v1beta1, kind: ComponentDefinition, metadata: {name: note, namespace: vela-system}, spec: {
  workload: {type: autodetects.core.oam.dev}, schematic: {cue: {template: 'output: {apiVersion: "v1", kind: "ConfigMap", data: parameter}, parameter: text: string'}}}}`
		kube = `{apiVersion: core.oam.dev/v1beta1, kind: ComponentDefinition, metadata: {name: plain}, spec: {schematic: {kube: {
  template: {apiVersion: v1, kind: ConfigMap}, parameters: [{name: text, type: string, required: true, fieldPaths: [data.text]}]}}}}`
		app = `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: a, namespace: team}, spec: {components: [
  {name: one, type: note, properties: {text: hi}, traits: [{type: mark}]}, {name: two, type: plain, properties: {text: ho}}]}}`
	)
	trait := func(more string) string {
		return `{apiVersion: core.oam.dev/v1beta1, kind: TraitDefinition, metadata: {name: mark}, spec: {podDisruptive: true, ` + more +
			`schematic: {cue: {template: 'patch: data: marked: "yes"'}}}}`
	}
	result := convertClean(t, app, component, kube, trait(""))
	checkYAML(t, `trimtab-system`, byName(result)["ComponentDefinition note"], "metadata", "namespace")
	checkYAML(t, `{text: hi, marked: "yes"}`, renderAll(t, result)["a: ConfigMap one"], "data")
	checkYAML(t, `{text: ho}`, renderAll(t, result)["a: ConfigMap two"], "data")

	result = must(Convert(t.Context(), parse(t, app, component, kube, trait("controlPlaneOnly: true, ")), Options{Renderer: renderer}))(t)
	check(t, "objects beside a trait that loses a safeguard", []string{"ComponentDefinition note", "ComponentDefinition plain"}, slices.Sorted(maps.Keys(byName(result))))

	object, findings, err := Definition(parse(t, component)[0])
	if d, ok := object.(*v1alpha1.ComponentDefinition); !ok || err != nil || d.Spec.Schematic.CUE == nil || len(findings) != 1 {
		t.Errorf("Definition() = %v, %v, %v", object, findings, err)
	}
}
