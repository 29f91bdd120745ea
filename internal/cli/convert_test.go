package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const velaShop = `apiVersion: core.oam.dev/v1beta1
kind: Application
metadata: {name: shop}
spec:
  components:
  - {name: web, type: webservice, properties: {image: "web:1"}}
`

func TestConvertExitCodesAndStreams(t *testing.T) {
	t.Parallel()
	const readOnly = velaShop + "  policies: [{name: keep, type: read-only}]\n"
	for name, tc := range map[string]struct {
		input, flag string
		code        int
		written     bool
		stderr      string
	}{
		"clean":           {input: velaShop, written: true},
		"unknown type":    {input: strings.Replace(velaShop, "webservice", "rocket", 1), code: 1, written: true, stderr: `<stdin>:6: lost: Application shop: spec.components[0]: unknown component type "rocket"`},
		"wrong property":  {input: strings.Replace(velaShop, "image:", "imago:", 1), code: 1, written: true, stderr: "imago"},
		"safeguard":       {input: readOnly, code: 1, stderr: "--allow-lossy"},
		"allowed":         {input: readOnly, flag: "--allow-lossy", code: 1, written: true, stderr: "<stdin>:7: safeguard: Application shop: spec.policies[0]"},
		"duplicate names": {input: velaShop + "---\n" + velaShop, code: 2, stderr: "duplicate name"},
		"not YAML":        {input: velaShop + "---\n\t{", code: 2, stderr: "invalid YAML"},
		"control codes":   {input: velaShop + "  \"\\e[2J\": 1\n", code: 1, written: true, stderr: `\x1b[2J`},
	} {
		t.Run(name, func(t *testing.T) {
			got := runTrimtab(t, tc.input, strings.Fields("convert -f - "+tc.flag)...)
			if got.Code != tc.code || (got.Stdout != "") != tc.written || !strings.Contains(got.Stderr, tc.stderr) {
				t.Errorf("want exit %d, output %t and %q on standard error; got %+v", tc.code, tc.written, tc.stderr, got)
			}
		})
	}
}

func TestTextSurvivesConvertAndRender(t *testing.T) {
	t.Parallel()
	const data = `{"<<": "yes", "on": "0777", "1e3": "1e3", a: "\\(x) $HOME \"'", b: " one\r\n---\ntwo \n", c: "9007199254740993"}`
	for _, data := range []string{data, strings.Replace(data, "<<", "plain", 1)} {
		object := `{apiVersion: example.com/v1, kind: Thing, spec: {count: 9007199254740993, data: ` + data + `}}`
		converted := runTrimtab(t, velaShop+"  - {name: thing, type: raw, properties: "+object+"}\n", "convert", "-f", "-")
		rendered := runTrimtab(t, converted.Stdout, "render", "-f", "-")
		documents, err := manifest.Parse("output", []byte(rendered.Stdout+"---\n"+object))
		if err != nil || len(documents) != 3 {
			t.Fatalf("want 2 objects, got error %v: %+v then %+v", err, converted, rendered)
		}
		if diff := cmp.Diff(documents[2].Object["spec"], documents[1].Object["spec"]); diff != "" {
			t.Errorf("spec (-want +got):\n%s", diff)
		}
	}
}

func TestConvertWritesWhatTheServerAccepts(t *testing.T) {
	t.Parallel()
	c := newTenancy(t)
	got := runTrimtab(t, velaShop+`  policies:
  - {name: far, type: topology, properties: {clusters: [eu, us], namespace: live}}
  - {name: more, type: override, properties: {components: [{name: web, traits: [{type: scaler, properties: {replicas: 3}}]}]}}
---
{apiVersion: core.oam.dev/v1beta1, kind: TraitDefinition, metadata: {name: mark}, spec: {schematic: {cue: {template: "patch: {}"}}}}
---
{apiVersion: core.oam.dev/v1beta1, kind: ComponentDefinition, metadata: {name: chart}, spec: {schematic: {helm: {
  release: {chart: {spec: {chart: web, version: 1.2.3}}}, repository: {url: "https://charts.example.com"}}}}}
---
{apiVersion: core.oam.dev/v1alpha2, kind: Component, metadata: {name: note}, spec: {workload: {apiVersion: v1, kind: ConfigMap}}}
---
{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: wiki}, spec: {selector: {matchLabels: {app: wiki}}, componentKinds: [{group: core, kind: Service}]}}
---
{apiVersion: workload.crossplane.io/v1alpha1, kind: KubernetesTarget, metadata: {name: eu}, spec: {connectionSecretRef: {name: eu}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: far}, spec: {deletionPolicy: Orphan, forProvider: {manifest: {apiVersion: v1, kind: Namespace}}}}
`, "convert", "-f", "-")
	documents, err := manifest.Parse("output", []byte(got.Stdout))
	if err != nil || got.Code != 0 || len(documents) != 10 {
		t.Fatalf("want 10 objects, got %d, error %v: %+v", len(documents), err, got)
	}
	for _, document := range documents {
		object := document.Unstructured()
		object.SetNamespace(c.namespace)
		options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
		if _, err := c.resource(object).Create(t.Context(), object, options); err != nil {
			t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}
