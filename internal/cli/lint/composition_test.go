package lint

import (
	"strings"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

func ours(kind, name string) string {
	return "\n---\napiVersion: trimtab.dev/v1alpha1\nkind: " + kind + "\nmetadata: {name: " + name + "}\nspec:"
}

func TestComposition(t *testing.T) {
	app, binding := ours("Application", "shop"), ours("ApplicationBinding", "prod")+"\n  application: shop"
	const web = "\n  components: [{name: web, type: worker, properties: {image: i}}]"
	for name, text := range map[string]string{
		"components need no selector": app + web + binding,
		"properties": app + `
  components:
  - name: web
    type: webservice
    properties:
      image: i
      ports:
      - port: 80
      - port: eighty # want invalid-properties
    traits:
    - type: scaler
      properties:
        replica: 2 # want invalid-properties` + binding,
		"a known trait on an unknown component": app + `
  components:
  - name: web
    type: in-the-cluster
    traits:
    - {type: also-there, properties: {a: b}}
    - {type: scaler, properties: {replicas: two}} # want invalid-properties`,
		"a slip in a type": app + "\n  components: [{name: web, type: wokrer}] # want type-spelling",
		"a trait that does not apply": app + `
  components:
  - {name: job, type: task, properties: {image: i}, traits: [{type: scaler}]} # want render-fails`,
		"a cycle": app + `
  components:
  - {name: a, type: x}
  - {name: b, type: x, dependsOn: [c]} # want invalid-dependency
  - {name: c, type: x, dependsOn: [b]}` + binding,
		"one name twice": app + `
  components:
  - {name: a, type: x}
  - {name: a, type: x} # want duplicate-name`,
		"an override of nothing": app + web + binding + `
  overrides:
  - component: web
  - component: wbe # want invalid-override`,
		"an override's properties": app + web + binding + `
  overrides:
  - component: web
    traits:
    - {type: scaler, properties: {replicas: many}} # want invalid-properties`,
		"values left to bindings": app + "\n  bindingsOnly: true\n  components: [{name: web, type: worker}]" +
			binding + "\n  overrides: [{component: web, properties: {image: i}}]" +
			ours("ApplicationBinding", "test") + "\n  application: shop # want invalid-properties",
		"a definition in the input": app + "\n  components: [{name: web, type: worker, properties: {image: i}}] # want invalid-properties" +
			ours("ComponentDefinition", "worker") + `
  schematic: {cue: {template: 'parameter: size: int, output: {apiVersion: "v1", kind: "ConfigMap"}'}}`,
		"a broken template": ours("TraitDefinition", "t") + "\n  schematic: {cue: {template: 'patch: {'}} # want invalid-template",
		"a rule of the CRD": ours("ComponentDefinition", "c") + `
  schematic:
    helm: {repository: "https://charts.example.com", chart: c} # want invalid-value`,
		"the other kinds": ours("Placement", "p") + `
  cuont: 1 # want unknown-field
  targetSelector: {matchExpressions: [{key: a, operator: In}]} # want invalid-value` +
			ours("Target", "t") + "\n  kubeconfigSecretRef: {} # want missing-field" +
			ours("RemoteResource", "r") + "\n  manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: null}}" +
			ours("ApplicationDeployment", "d") + "\n  application: shop\n  waves: [{size: 1}, {size: 25%}]",
		"no such kind": "apiVersion: trimtab.dev/v1alpha1\nkind: Binding # want unknown-kind",
	} {
		t.Run(name, func(t *testing.T) { checkMarked(t, text) })
	}
}

func TestWhatIsNotInTheInputIsNamed(t *testing.T) {
	documents, err := manifest.Parse("in.yaml", []byte(ours("Application", "shop")+"\n  components: [{name: web, type: redis}]"+
		ours("ApplicationBinding", "prod")+"\n  application: blog"))
	if err != nil {
		t.Fatal(err)
	}
	report, err := Check(t.Context(), documents, engine.New())
	if got := report.Unchecked; err != nil || len(report.Findings) > 0 || len(got) != 2 || !strings.Contains(got[0], `"redis"`) || !strings.Contains(got[1], `"blog"`) {
		t.Errorf("got %+v and error %v, want no finding, and redis and blog unchecked", report, err)
	}
}
