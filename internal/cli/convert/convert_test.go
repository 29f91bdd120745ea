package convert

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

const sigApp = `{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {name: wiki, namespace: docs}, spec: {addOwnerRef: true,
  selector: {matchLabels: {app: wiki}}, componentKinds: [{group: core, kind: Service}, {group: apps/v1, kind: deployments}, {group: rbac, kind: ClusterRole}],
  descriptor: {type: wiki, version: 2, links: [{url: "https://example.com"}, {url: ""}], owners: [{name: docs}]}}}`

// everyFormat converts cleanly.
var everyFormat = []string{
	shop(`policies: [{name: eu, type: topology, properties: {clusters: [eu]}}, {name: o, type: override, properties: {components: [{name: web, traits: [{type: scaler, disable: true}]}]}}],
  workflow: {steps: [{name: s, type: deploy, properties: {policies: [eu, o]}}]}`),
	blog, configuration("a", `parameterValues: [{name: image, value: x}]`), sigApp,
	remoteApplication, kubernetesTargetWest, providerConfigEast, object("a", ""), object("b", "deletionPolicy: Orphan,"),
}

// checkWithheld expects a safeguard at a path, and nothing written unless that is allowed.
func checkWithheld(t *testing.T, path string, documents ...string) {
	t.Helper()
	result := must(Convert(t.Context(), parse(t, documents...), Options{Renderer: renderer}))(t)
	if len(result.Objects) > 0 || !slices.Contains(losses(result), "safeguard "+path) {
		t.Errorf("want nothing but a safeguard at %s, got %d objects and %v", path, len(result.Objects), result.Findings)
	}
	if result = convertLossy(t, documents...); len(result.Objects) == 0 || worst(result) != Lossy {
		t.Errorf("%s: with AllowLossy got %d objects and %v", path, len(result.Objects), result.Findings)
	}
}

func TestSafeguardsWithholdTheDocument(t *testing.T) {
	const eu = `{name: eu, type: topology, properties: {clusters: [eu]}}`
	policy := func(p string) string { return shop(`policies: [{name: p, ` + p + `}, ` + eu + `]`) }
	step := func(s string) string {
		return shop(`policies: [` + eu + `], workflow: {steps: [{name: s, ` + s + `}]}`)
	}
	for _, tc := range [][2]string{
		{"spec.policies[0]", policy(`type: read-only`)},
		{"spec.policies[0]", policy(`type: shared-resource`)},
		{"spec.policies[0]", policy(`type: apply-once, properties: {enable: true}`)},
		{"spec.policies[0]", policy(`type: home-made`)},
		{"spec.policies[0].properties.keepLegacyResource", policy(`type: garbage-collect, properties: {keepLegacyResource: true}`)},
		{"spec.policies[0].properties.rules[0]", policy(`type: garbage-collect, properties: {rules: [{strategy: never}]}`)},
		{"spec.policies[0].properties.rules[0]", policy(`type: garbage-collect, properties: {rules: [{strategy: onAppDelete}]}`)},
		{"spec.policies[0].properties.rules[0]", policy(`type: garbage-collect, properties: {rules: [{propagation: orphan}]}`)},
		{"spec.policies[0].properties.cluster", policy(`type: topology, properties: {cluster: eu}`)},
		{"spec.workflow.steps[0]", step(`type: suspend`)},
		{"spec.workflow.steps[0]", step(`type: home-made`)},
		{"spec.workflow.steps[0].subSteps[0]", step(`type: step-group, subSteps: [{name: t, type: suspend}]`)},
		{"spec.workflow.steps[0].properties.auto", step(`type: deploy, properties: {auto: false, policies: [eu]}`)},
		{"spec.workflow.steps[0].if", step(`type: deploy, if: "false"`)},
		{"spec.workflow.steps[0].properties.policies[0]", step(`type: deploy, properties: {policies: [elsewhere]}`)},
		{"spec.workflow.ref", shop(`workflow: {ref: elsewhere}`)},
		{"metadata.finalizers[0]", strings.Replace(shop(""), "name: shop", "name: shop, finalizers: [app.oam.dev/orphan-resource]", 1)},
		{"spec.managementPolicies", object("a", `managementPolicies: [],`)},
		{"spec.managementPolicies", object("a", `managementPolicies: [Observe, Create],`)},
		{"spec.managementPolicy", object("a", `managementPolicy: ObserveDelete,`)},
		{"spec.references[0]", object("a", `references: [{patchesFrom: {name: b, fieldPath: data.x}, toFieldPath: metadata.name}],`)},
		{"metadata.annotations[crossplane.io/paused]", object(`a, annotations: {crossplane.io/paused: "true"}`, "")},
	} {
		checkWithheld(t, tc[0], tc[1])
	}
}

func TestLossesAreNamedAndTheRestIsWritten(t *testing.T) {
	const image = `parameterValues: [{name: image, value: x}], `
	for _, tc := range [][]string{
		{"spec.components[1]", strings.Replace(shop(""), "worker", "home-made", 1)},
		{"spec.components[1]", strings.Replace(shop(""), "worker", "worker@v2", 1)},
		{"spec.components[0].traits[0]", strings.Replace(shop(""), "scaler", "home-made", 1)},
		{"spec.components[0]", strings.Replace(shop(""), "replicas: 2", "replicas: two", 1)},
		{"spec.components", strings.Replace(shop(""), "name: web,", "name: web, dependsOn: [web],", 1)},
		{"spec.components[0]", strings.Replace(shop(`policies: [{name: eu, type: topology, properties: {clusters: [eu]}}], workflow: {steps: [{name: s,
  type: deploy-components, properties: {components: [{name: web, policies: [eu]}, {name: mail}]}}]}`), "name: web,", "name: web, dependsOn: [mail],", 1)},
		{"spec.policies[0]", shop(`policies: [{name: p, type: take-over}]`)},
		{"spec.workflow.steps[1]", shop(`workflow: {steps: [{name: a, type: deploy}, {name: b, type: notification}]}`)},
		{"spec.components[0].revisionName", blog, configuration("a", image+`revisionName: blog-v1`)},
		{"spec.components[0].dataOutputs", blog, configuration("a", image+`dataOutputs: [{name: x}]`)},
		{"spec.components[0].traits[0].trait", blog, configuration("a", image+`traits: [{trait: {apiVersion: example.com/v1, kind: Route}}]`)},
		{"spec.components[0].traits[0].trait", blog, configuration("a", image+`traits: [{trait: {apiVersion: extensions/v1beta1, kind: Ingress}}]`)},
		{"spec.parameters[2].fieldPaths[0]", strings.Replace(blog, "env[0].value", "env[7].value", 1)},
		{"spec.parameters[2].fieldPaths[0]", strings.Replace(blog, "env[0].value", "resources.volumes[0].accessMode", 1)},
		{"spec.references[0]", object("a", `references: [{dependsOn: {name: b}}],`)},
		{"", object("a", ""), strings.Replace(object("b", ""), "ConfigMap", "ConfigMap, metadata: {name: a}", 1)},
		{"", shop(""), strings.NewReplacer("name: shop", "name: other", "name: mail", "name: post").Replace(shop(""))},
	} {
		result := must(Convert(t.Context(), parse(t, tc[1:]...), Options{Renderer: renderer}))(t)
		check(t, "losses", []string{strings.TrimSpace("lost " + tc[0])}, losses(result))
		if len(result.Objects) == 0 {
			t.Errorf("%s: nothing is written", tc[0])
		}
	}
}

// eachValue visits every value inside one, with the means to replace it.
func eachValue(value any, path string, visit func(path string, value any, replace func(any))) {
	switch v := value.(type) {
	case map[string]any:
		for key, child := range v {
			visit(path+"/"+key, child, func(other any) { v[key] = other })
			eachValue(child, path+"/"+key, visit)
		}
	case []any:
		for i, child := range v {
			visit(path+"/"+strconv.Itoa(i), child, func(other any) { v[i] = other })
			eachValue(child, path+"/"+strconv.Itoa(i), visit)
		}
	}
}

// convertWithoutTrial is quick enough to run for every field.
func convertWithoutTrial(t *testing.T, documents []manifest.Document) (Result, error) {
	t.Helper()
	in, err := convertAll(documents)
	if err != nil {
		return Result{}, err
	}
	return in.collect(true)
}

func TestAStrayFieldIsCarriedOrReportedWhereverItIs(t *testing.T) {
	documents := parse(t, everyFormat...)
	notes := len(must(convertWithoutTrial(t, documents))(t).Findings)
	for _, doc := range documents {
		eachValue(doc.Object, doc.Unstructured().GetKind(), func(path string, value any, replace func(any)) {
			object, ok := value.(map[string]any)
			if !ok {
				return
			}
			replace(merge(object, map[string]any{"stray": "stray"}))
			defer replace(value)
			result := must(convertWithoutTrial(t, documents))(t)
			carried := slices.ContainsFunc(result.Objects, func(o *unstructured.Unstructured) bool {
				return strings.Contains(string(must(o.MarshalJSON())(t)), "stray")
			})
			if !carried && len(losses(result)) == 0 && len(result.Findings) <= notes {
				t.Errorf("%s/stray is dropped in silence", path)
			}
		})
	}
}

func TestNoValueOfTheWrongTypePanics(t *testing.T) {
	for _, group := range [][]string{everyFormat[:1], everyFormat[1:3], everyFormat[3:5], everyFormat[5:8]} {
		documents, unusable := parse(t, group...), 0
		for _, doc := range documents {
			eachValue(doc.Object, "", func(_ string, value any, replace func(any)) {
				defer replace(value)
				for _, wrong := range []any{nil, int64(1), []any{nil}, map[string]any{"a": true}} {
					replace(runtime.DeepCopyJSONValue(wrong))
					if _, err := convertWithoutTrial(t, documents); err != nil {
						unusable++
					}
				}
			})
		}
		if unusable == 0 {
			t.Error("no wrong type was noticed")
		}
	}
}

func TestOrderOfInputDoesNotMatter(t *testing.T) {
	want, random := convertClean(t, everyFormat...).Objects, rand.New(rand.NewPCG(1, 2))
	for range 3 {
		shuffled := slices.Clone(everyFormat)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		check(t, "objects", want, convertClean(t, shuffled...).Objects)
	}
}

func TestUnusableInput(t *testing.T) {
	for want, documents := range map[string][]string{
		"duplicate name: Application shop is also at in.yaml:1":  {shop(""), strings.Replace(shop(""), "name: shop", "name: shop, namespace: shop", 1), shop("")},
		"makes Application shop, and so does":                    {shop(""), configuration("shop", "")},
		`spec.components[1].name is a duplicate name: "web"`:     {strings.Replace(shop(""), "name: mail", "name: web", 1)},
		"in.yaml:3: Application shop: spec.policies must be a l": {shop("policies: none")},
		"metadata.name is required":                              {object(`""`, "")},
	} {
		result, err := Convert(t.Context(), parse(t, documents...), Options{Renderer: renderer})
		if err == nil || !strings.Contains(err.Error(), want) || len(result.Objects) > 0 {
			t.Errorf("want an error with %q and no objects, got %v", want, err)
		}
	}
}

func TestWhatTheServerWouldRefuseIsLeftOut(t *testing.T) {
	for _, document := range []string{
		strings.Replace(shop(""), "name: mail", "name: Mail_Room", 1),
		strings.Replace(shop(""), "components: [", "components: ["+strings.Repeat("{}, ", maxComponents), 1),
		strings.Replace(sigApp, "{app: wiki}", `{"$(app)": wiki}`, 1),
		`{apiVersion: core.oam.dev/v1beta1, kind: WorkflowStepDefinition, metadata: {name: x}}`,
	} {
		if result := convertLossy(t, document); len(result.Objects) > 0 || worst(result) != LeftOut {
			t.Errorf("got %d objects and %v", len(result.Objects), result.Findings)
		}
	}
}

func TestExportedListGivesTheSame(t *testing.T) {
	exported := strings.Replace(shop(""), "metadata: {name: shop}", `status: {status: running}, metadata: {name: shop, uid: u, generation: 2,
  resourceVersion: "7", creationTimestamp: "2030-01-01T00:00:00Z", managedFields: [{manager: m}], finalizers: [app.oam.dev/resource-tracker-finalizer],
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", oam.dev/kubevela-version: v1.9.0}}`, 1)
	check(t, "result", convertClean(t, shop("")), convertClean(t, `{apiVersion: v1, kind: List, items: [`+exported+`]}`))
}

func TestOtherKindsAreWrittenUnchanged(t *testing.T) {
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}`
	check(t, "Secret", parse(t, secret)[0].Object, convertClean(t, shop(""), secret).Objects[0].Object)
	check(t, "losses with nothing to convert", []string{"lost"}, losses(convertLossy(t, secret)))
}

func TestSigApplication(t *testing.T) {
	result := convertClean(t, sigApp)
	checkYAML(t, `{selector: {matchLabels: {app: wiki}}, clusterScoped: true,
  kinds: [{kind: Service}, {group: apps, kind: Deployment}, {group: rbac.authorization.k8s.io, kind: ClusterRole}],
  descriptor: {type: wiki, version: "2", links: [{url: "https://example.com"}], owners: [{name: docs}]}}`, result.Objects[0], "spec")
	if !slices.ContainsFunc(result.Findings, func(f Finding) bool { return strings.Contains(f.Message, "trimtab release wiki -n docs") }) {
		t.Errorf("no warning to release the original: %v", result.Findings)
	}
}
