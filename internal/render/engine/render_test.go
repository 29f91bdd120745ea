package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func mustRender(t *testing.T, request render.Request) []render.Object {
	t.Helper()
	objects, err := engine.New().Render(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestDialect(t *testing.T) {
	for _, test := range []struct{ name, template, properties, want string }{
		{"context", `output: spec: [context.name, context.namespace, context.appName, context.appRevision, context.appRevisionNum,
			context.revision, context.componentType, context.cluster, context.appLabels.tier, context.appAnnotations]`, ``,
			`["shop-web","team","shop","shop-v3",3,"shop-web-v3","server","local","gold",{}]`},
		{"cluster version", `c: context, output: spec: [c.clusterVersion.major, c.clusterVersion.minor]`, ``, `["1",36]`},
		{"absent context", `output: spec: [if context["config"] != _|_ {1}, if context.outputs.x == _|_ {2}, if context.appLabels["x"] == _|_ {3}]`, ``, `[2,3]`},
		{"import", "import \"strings\"\noutput: spec: strings.ToUpper(context.name)", ``, `"SHOP-WEB"`},
		{"map order", `parameter: [string]: int, output: spec: [for k, _ in parameter {k}]`, `{"b":1,"c":1,"a":1}`, `["a","b","c"]`},
		{"list sum", `parameter: {a: [...int], b: *[3] | [...int]}, output: spec: [0] + parameter.a + parameter.b + 2*[4]`, `{"a":[1,2]}`, `[0,1,2,3,4,4]`},
		{"list sum by name", `parameter: a?: [...int]
			parts: {x: *[for v in parameter.a {v}] | [], y: *[for v in parameter.b {v}] | []}
			output: spec: parts.x + parts.y`, `{"a":[1]}`, `[1]`},
		{"other sums", `parameter: {a: string, n: int}, other: a: [1], output: spec: [parameter.a + "y", parameter.n + parameter.n*2]`, `{"a":"x","n":1}`, `["xy",3]`},
		{"undecided at the top", `if context.absent > 1 {output: spec: 2}, output: spec: 1`, ``, `1`},
		{"names that CUE has since taken", `error: "e", self: 1, output: spec: [error, self]`, ``, `["e",1]`},
		{"saved on Windows", "\ufeffoutput: spec: \"\"\"\r\n\ta\r\n\tb\r\n\t\"\"\"\r", ``, `"a\nb"`},
		{"infix division", `mod: 7, output: spec: [1 + mod div 2, "\(mod mod 4)", (mod quo 2) * 2, " div "]`, ``, `[4,"3",6," div "]`},
		{"empty errs", `errs: [""], output: spec: 1`, ``, `1`},
	} {
		t.Run(test.name, func(t *testing.T) {
			wantField(t, mustRender(t, component(test.template+"\n"+thing, test.properties))[0], "spec", test.want)
		})
	}
}

func TestFaults(t *testing.T) {
	for _, test := range []struct {
		name, template string
		reason         render.Reason
		want           string
	}{
		{"errs", `errs: [if parameter.a != "" {"a is not wanted"}]`, render.Refused, `component "web": a is not wanted`},
		{"conflict", `output: spec: "x" & parameter.a`, render.InvalidTemplate, `output.spec: conflicting values`},
		{"builtin", "import \"strconv\"\noutput: spec: strconv.Atoi(parameter.a)", render.InvalidTemplate, "strconv.Atoi"},
		{"decoder", "import \"encoding/yaml\"\noutput: spec: yaml.Unmarshal(\"*\" + parameter.a)", render.InvalidTemplate, "yaml.Unmarshal"},
		{"regexp", `output: spec: "a" =~ "(\(parameter.a)"`, render.InvalidTemplate, "output.spec"},
		{"lookup", `m: {}, output: spec: m[parameter.a]`, render.InvalidTemplate, "spec has no value"},
		{"absent context", `output: spec: context.nope`, render.InvalidTemplate, "undefined field: nope"},
		{"ambiguous", `output: spec: parameter.a | "b"`, render.InvalidTemplate, "spec has no value"},
		{"no kind", `outputs: x: apiVersion: "v1"`, render.InvalidTemplate, "outputs.x: needs an apiVersion and a kind"},
		{"outputs", `outputs: [1]`, render.InvalidTemplate, "outputs must be a struct"},
		{"label", `output: metadata: labels: a: 1`, render.InvalidTemplate, `metadata.labels["a"] must be a string`},
		{"twins", `outputs: x: {apiVersion: "example.com/v2", kind: "Thing", metadata: {name: context.name, namespace: "team"}}`,
			render.InvalidTemplate, `output and outputs.x are both Thing "shop-web"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := engine.New().Render(t.Context(), component(test.template+"\nparameter: a: string\n"+thing, `{"a":"hunter2"}`))
			wantError(t, err, test.reason, test.want)
		})
	}
}

func TestCompile(t *testing.T) {
	for _, test := range []struct{ name, template, policy, want string }{
		{"needs properties", thing + `parameter: a: string, output: spec: parameter.a + context.name`, `isHealth: context.output.status.ok`, ""},
		{"refuses its defaults", thing + `parameter: a: *1 | int, if parameter.a == 1 {output: spec: 1 & 2}`, "", ""},
		{"refuses no properties", thing + `parameter: a?: int, if parameter.a == _|_ {_|_}`, "", ""},
		{"syntax", thing + "a: [}", "", "line 2"},
		{"reference", thing + "a: b", "", `reference "b" not found`},
		{"conflict", thing + "a: 1 & 2", "", "conflicting values"},
		{"no output", "a: 1", "", "has no output"},
		{"vela", `import "vela/op"` + "\n" + thing, "", `package "vela/op" is not supported`},
		{"tool", `import "tool/exec"` + "\n" + thing, "", `package "tool/exec" is not supported`},
		{"no such package", `import "nope"` + "\n" + thing + "a: nope.A", "", `"nope"`},
		{"embed", "@extern(embed)\n" + thing, "", "@extern is not supported"},
		{"processing", thing + "processing: {}", "", "processing is not supported"},
		{"policy unset", thing, "isHealthy: true", "healthPolicy: does not set isHealth"},
		{"policy type", thing, `isHealth: "yes"`, "isHealth must be bool"},
	} {
		t.Run(test.name, func(t *testing.T) {
			definition := render.Definition{Kind: render.ComponentKind, Name: "server", Template: test.template, HealthPolicy: test.policy}
			if err := engine.New().Compile(t.Context(), definition, nil); test.want != "" {
				wantError(t, err, render.InvalidTemplate, test.want)
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestNames(t *testing.T) {
	long := strings.Repeat("x", 70)
	objects := mustRender(t, component(thing+`
		parameter: ports?: [...int]
		outputs: {
			myConfig: output
			if len(parameter.ports) > 0 {service: output}
		}`, ``, trait("more", fmt.Sprintf(`outputs: {%[1]sa: context.output, %[1]sb: context.output}`, long), ``)))
	var got []string
	for _, o := range objects {
		got = append(got, fmt.Sprintf("%d %.8s %.20s %d", o.Source, o.Key, o.Manifest.GetName(), len(o.Manifest.GetName())))
	}
	want := []string{"0  shop-web 8", "0 myConfig shop-web-myconfig 17", "1 xxxxxxxx shop-web-xxxxxxxxxxx 63", "1 xxxxxxxx shop-web-xxxxxxxxxxx 63"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLabels(t *testing.T) {
	const both = `{"app.oam.dev/name":"shop","app.oam.dev/component":"shop-web"}`
	objects := mustRender(t, component(`
		pods: template: spec: containers: []
		output: {apiVersion: "apps/v1", kind: "Deployment", spec: pods}
		outputs: a: {apiVersion: "batch/v1", kind: "CronJob", spec: jobTemplate: spec: pods}
		outputs: b: output & {spec: template: metadata: labels: "app.oam.dev/component": "own"}
		outputs: d: output & {spec: selector: matchExpressions: [{key: "app.oam.dev/name", operator: "DoesNotExist"}]}
		outputs: c: {apiVersion: "v1", kind: "Service", spec: selector: "app.oam.dev/component": context.name}`, ``))
	for _, object := range objects {
		wantField(t, object, "metadata.labels", both)
	}
	wantField(t, objects[0], "spec.template.metadata.labels", both)
	wantField(t, objects[1], "spec.jobTemplate.spec.template.metadata.labels", `{"app.oam.dev/name":"shop"}`)
	wantField(t, objects[2], "spec.template.metadata.labels", `{"app.oam.dev/name":"shop","app.oam.dev/component":"own"}`)
	wantField(t, objects[3], "spec.template.metadata", `null`)
}

func TestTraitsSeeAndPatchWhatCameBefore(t *testing.T) {
	objects := mustRender(t, component(thing+`output: spec: replicas: *1 | int`, ``,
		trait("scale", `parameter: n: int, patch: spec: replicas: parameter.n, outputs: extra: {apiVersion: "v1", kind: "ConfigMap", data: a: "1"}`, `{"n":3}`),
		trait("note", `patchOutputs: {
			extra: data: {
				// +patchStrategy=retainKeys
				a: "\(context.output.spec.replicas)\(context.outputs.extra.data.a)"
			}
			absent: data: {}
		}`, ``)))
	wantField(t, objects[0], "spec", `{"replicas":3}`)
	wantField(t, objects[1], "data", `{"a":"31"}`)
}

func TestTraitsPatchCharts(t *testing.T) {
	request := component("", ``, trait("scale", "// +patchStrategy=retainKeys\npatch: spec: replicas: len(context.output.kind)", ``))
	request.Component.Definition.Helm, request.Chart = &v1alpha1.Helm{}, charttest.Web().Archive()
	request.Traits[0].Definition.AppliesToWorkloads = []string{"deployments.apps"}
	objects := mustRender(t, request)
	workload := objects[slices.IndexFunc(objects, func(o render.Object) bool { return o.Key == "" })]
	wantField(t, workload, "spec.replicas", "10")
	if got := workload.Manifest.GetLabels()[render.LabelComponent]; got != "shop-web" {
		t.Errorf("component label: %q", got)
	}
}

func TestPatchFailed(t *testing.T) {
	_, err := engine.New().Render(t.Context(), component(thing+`output: spec: a: "x"`, ``, trait("set", `patch: spec: a: parameter.a`, `{"a":"hunter2"}`)))
	wantError(t, err, render.PatchFailed, `component "web": trait "set": cannot patch output: spec.a already has another value`)
}

func TestRules(t *testing.T) {
	const deployment = `output: {apiVersion: "apps/v1", kind: "Deployment"}`
	other := trait("auto-scaler", `outputs: x: {apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler"}`, ``)
	for _, test := range []struct {
		applies, conflicts string
		allowed            bool
	}{
		{"server", "", true}, {"deployments.apps", "", true}, {"*.apps", "", true}, {"*", "", true},
		{"worker", "", false}, {"statefulsets.apps", "", false}, {"*.batch", "", false},
		{"", "mine", true}, {"", "scaler", true},
		{"", "auto-scaler", false}, {"", "*", false}, {"", "auto-*", false}, {"", "*.autoscaling", false},
	} {
		t.Run(test.applies+"/"+test.conflicts, func(t *testing.T) {
			mine := trait("mine", ``, ``)
			mine.Definition.AppliesToWorkloads, mine.Definition.ConflictsWith = strings.Fields(test.applies), strings.Fields(test.conflicts)
			for _, traits := range [][]render.Use{{mine, other}, {other, mine}} {
				if _, err := engine.New().Render(t.Context(), component(deployment, ``, traits...)); !test.allowed {
					wantError(t, err, render.TraitNotAllowed, `trait "mine"`)
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestConcurrentRendersShareNothing(t *testing.T) {
	renderer := engine.New()
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			// More templates than a cache holds.
			for i := range 300 {
				request := component(fmt.Sprintf("%soutput: spec: [%d, parameter.n]", thing, i), fmt.Sprintf(`{"n":%d}`, worker))
				objects, err := renderer.Render(t.Context(), request)
				if err != nil {
					t.Error(err)
					return
				}
				wantField(t, objects[0], "spec", fmt.Sprintf("[%d,%d]", i, worker))
			}
		})
	}
	group.Wait()
}

func BenchmarkRender(b *testing.B) {
	use := func(kind render.Kind, name, properties string) render.Use {
		definition, _ := builtin.Lookup(kind, name)
		return render.Use{Definition: definition, Properties: []byte(properties)}
	}
	plain := component("", "")
	plain.Component = use(render.ComponentKind, "webservice", `{"image":"web:1","ports":[{"port":80,"expose":true}],"env":[{"name":"A","value":"b"}]}`)
	patched := plain
	patched.Traits = []render.Use{use(render.TraitKind, "scaler", `{"replicas":3}`), use(render.TraitKind, "env", `{"env":{"B":"c"}}`)}
	for name, request := range map[string]render.Request{"webservice": plain, "with two traits": patched} {
		b.Run(name, func(b *testing.B) {
			renderer := engine.New()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := renderer.Render(b.Context(), request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
