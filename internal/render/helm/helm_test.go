package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

type files = map[string]string

const header = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

func archive(name string, f files) []byte {
	return charttest.Chart{Name: name, Version: "1.0.0", Files: f}.Archive()
}

func request(f files, properties string, options v1alpha1.Helm) render.Request {
	return render.Request{
		Name: "web", Chart: archive("app", f),
		Context:   render.Context{Name: "shop-web", Namespace: "store", ClusterVersion: "v1.32.4-gke.1"},
		Component: render.Use{Definition: render.Definition{Name: "app", Helm: &options}, Properties: json.RawMessage(properties)},
	}
}

func object(apiVersion, kind, name string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", apiVersion, kind, name)
}

func configMap(name, value string) string {
	return object("v1", "ConfigMap", name) + "data:\n  v: '" + value + "'\n"
}

func one(value string) files { return files{"templates/a.yaml": configMap("a", value)} }

func annotated(kind, name, annotation string) string {
	return object("v1", kind, name) + "  annotations: {" + annotation + "}\n"
}

func withSubcharts() files {
	return files{
		"Chart.yaml": header + `dependencies:
- {name: db, version: 1.0.0, condition: db.enabled, import-values: [{child: shared, parent: imported}]}
- {name: cache, version: 1.0.0, alias: fast, tags: [extras]}
`,
		"values.yaml":      "global: {tier: gold}\ntags: {extras: false}\n",
		"templates/a.yaml": configMap("a", "{{ (.Values.imported).port }}"),
		"charts/db-1.0.0.tgz": string(archive("db", files{
			"values.yaml": "shared: {port: 5432}\nsize: 1", "templates/a.yaml": configMap("db", "{{ .Values.global.tier }} {{ .Values.size }}"),
			"values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
		})),
		"charts/cache/Chart.yaml":       "apiVersion: v2\nname: cache\nversion: 1.0.0\n",
		"charts/cache/templates/a.yaml": configMap("cache", "{{ .Chart.Name }}"),
	}
}

func TestRender(t *testing.T) {
	hooked := files{"templates/a.yaml": configMap("a", "1") + "---\n" + annotated("Pod", "migrate", "helm.sh/hook: 'test,pre-install'")}
	for name, c := range map[string]struct {
		files      files
		properties string
		options    v1alpha1.Helm
		want       []string
	}{
		"workload and order": {files: charttest.Web().Files, want: []string{"service-shop-web", "(Deployment shop-web)"}},
		"release":            {files: one("{{ .Release.Name }} {{ .Release.Namespace }}"), want: []string{"configmap-a=shop-web store"}},
		"coalescing": {
			files:      files{"values.yaml": "m: {a: 1, b: 2, c: 3}\nl: [1, 2]", "templates/a.yaml": configMap("a", "{{ toJson .Values }}")},
			properties: `{"m": {"a": 9, "b": null}, "l": [3]}`, want: []string{`configmap-a={"l":[3],"m":{"a":9,"c":3}}`},
		},
		"subcharts by default": {files: withSubcharts(), want: []string{"configmap-db=gold 1", "configmap-a=5432"}},
		"subcharts switched": {
			files: withSubcharts(), properties: `{"db": {"enabled": false}, "tags": {"extras": true}}`, want: []string{"configmap-cache=fast", "configmap-a="},
		},
		"capabilities": {
			files: one(`{{ $c := .Capabilities }}{{ $c.KubeVersion.Minor }}{{ range list "policy/v1/PodDisruptionBudget" "autoscaling/v2" "policy/v1beta1" "resource.k8s.io/v1" }} {{ $c.APIVersions.Has . }}{{ end }}`),
			want:  []string{"configmap-a=32 true true false false"},
		},
		"lists, blanks, notes and test hooks": {files: files{
			"templates/NOTES.txt": "Visit: [it",
			"templates/_h.tpl":    "text",
			"templates/a.yaml":    "---\n# nothing\n---\n\n--- # comment\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]}\n---\n{apiVersion: v1, kind: List, items: null}",
			"templates/b.yaml":    "\ufeff" + strings.ReplaceAll("---\n"+configMap("b", "1")+"---\n{{- if true -}}\n"+configMap("c", "2")+"{{ end }}", "\n", "\r\n"),
			"templates/t.yaml":    annotated("Pod", "t", "helm.sh/hook: test"),
		}, want: []string{"secret-s", "configmap-b=1", "configmap-c=2"}},
		"kept": {files: files{
			"crds/c.yaml":      object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "c"),
			"templates/a.yaml": annotated("PersistentVolumeClaim", "data", "helm.sh/resource-policy: keep"),
		}, want: []string{"persistentvolumeclaim-data kept"}},
		"own workload first": {files: files{
			"charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}", "charts/db/templates/a.yaml": object("apps/v1", "StatefulSet", "db"),
			"templates/a.yaml": object("batch/v1", "Job", "j"), "templates/b.yaml": object("apps/v1", "Deployment", "d"),
		}, want: []string{"(Deployment d)", "statefulset-db", "job-j"}},
		"unused random default": {files: one("{{ .Values.password | default (randAlphaNum 9) }}"), properties: `{"password": "p"}`, want: []string{"configmap-a=p"}},
		"map order":             {files: one("{{ keys .Values }}{{ values .Values }}"), properties: `{"d":4,"b":2,"a":1,"c":3}`, want: []string{"configmap-a=[a b c d][1 2 3 4]"}},
		"remote references": {files: files{"templates/a.yaml": configMap("a", "1"), "values.schema.json": `{"properties": {
			"a": {"$ref": "urn:example:a"}, "b": {"$ref": "https://schemas.test/all.json#/definitions/b"}}}`}, properties: `{"a": 1, "b": 2}`, want: []string{"configmap-a=1"}},
		"remote references that exclude": {files: files{"templates/a.yaml": configMap("a", "1"), "values.schema.json": `{"properties": {
			"a": {"oneOf": [{"$ref": "https://schemas.test/a.json"}, {"type": "number"}]}, "b": {"not": {"$ref": "https://schemas.test/a.json"}},
			"c": {"if": {"$ref": "https://schemas.test/a.json"}, "then": false}}}`}, properties: `{"a": 1, "b": 2, "c": 3}`, want: []string{"configmap-a=1"}},
		"fixed date":    {files: one(`{{ date "2006" 0 }}`), want: []string{"configmap-a=1970"}},
		"hooks skipped": {files: hooked, options: v1alpha1.Helm{SkipHooks: true}, want: []string{"configmap-a=1"}},
		"empty lookup":  {files: one(`{{ len (lookup "v1" "Secret" "a" "b") }}`), options: v1alpha1.Helm{EmptyLookups: true}, want: []string{"configmap-a=0"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(c.files, c.properties, c.options)
			chart, err := Render(r)
			if err := errors.Join(err, Check(r), Compile(r.Component.Definition, r.Chart)); err != nil {
				t.Fatal(err)
			}
			if len(chart.Hooks) > 0 {
				t.Errorf("got hooks %v, want none", chart.Hooks)
			}
			var got []string
			for _, o := range chart.Objects {
				line := o.Key
				if line == "" {
					line = fmt.Sprintf("(%s %s)", o.Manifest.GetKind(), o.Manifest.GetName())
				}
				if data, ok := o.Manifest.Object["data"].(map[string]any); ok {
					line += fmt.Sprint("=", data["v"])
				}
				if o.Manifest.GetAnnotations()["trimtab.dev/prune"] == "disabled" {
					line += " kept"
				}
				got = append(got, line)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("objects (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const secret = `{"password": "hunter2"}`
	schema := func(text string) files { return files{"values.schema.json": text} }
	many, nested := files{}, files{}
	for i := range maxFiles {
		many[fmt.Sprint(i)] = ""
	}
	for range maxNesting + 1 {
		nested = files{"charts/sub.tgz": string(archive("sub", nested))}
	}
	zeros := strings.Repeat("0", 4<<20)
	half := string(archive("sub", files{"a": zeros, "b": zeros, "c": zeros, "d": zeros}))
	type refusal struct {
		files      files
		properties string
		reason     render.Reason
		want       string
	}
	cases := map[string]refusal{
		"wrong type":    {charttest.Web().Files, `{"replicas": "hunter2"}`, render.InvalidProperties, "properties.replicas: expected integer, got string"},
		"unknown":       {charttest.Web().Files, secret, render.InvalidProperties, "properties.password: is unknown"},
		"missing":       {schema(`{"properties": {"l": {"items": {"required": ["n"]}}}}`), `{"l": [{}]}`, render.InvalidProperties, "properties.l[0].n: is required"},
		"pattern":       {schema(`{"properties": {"password": {"anyOf": [{"pattern": "^x"}, {"enum": ["a"]}]}}}`), secret, render.InvalidProperties, "matches ^x, or"},
		"in a subchart": {withSubcharts(), `{"db": {"size": true}}`, render.InvalidProperties, "properties.db.size: expected integer"},
		"not a map":     {withSubcharts(), `{"db": "hunter2"}`, render.InvalidProperties, "db"},
		"file ref":      {schema(`{"$ref": "other.json"}`), "", render.InvalidChart, "$ref to another file"},
		"required":      {one(`{{ required "give a host" .Values.host }}`), "", render.Refused, "give a host"},
		"fail":          {one(`{{ fail (print "weak: " .Values.password) }}`), secret, render.Refused, "weak: [value]"},
		"execution":     {one(`{{ range .Values.password }}{{ end }}`), secret, render.InvalidTemplate, "templates/a.yaml"},
		"bad YAML":      {files{"templates/a.yaml": "a: *{{ .Values.password }}"}, secret, render.InvalidTemplate, "not valid YAML"},
		"no kind":       {files{"templates/a.yaml": "{{ .Values.password }}"}, secret, render.InvalidTemplate, "not an object"},
		"twice":         {files{"templates/a.yaml": configMap("a", "1"), "templates/b.yaml": configMap("a", "2")}, "", render.InvalidTemplate, "both make the ConfigMap a"},
		"kubeVersion":   {files{"Chart.yaml": header + "kubeVersion: '>=1.33'"}, "", render.InvalidChart, "the cluster runs v1.32.4"},
		"no subchart":   {files{"Chart.yaml": header + "dependencies: [{name: db}]"}, "", render.InvalidChart, "depends on db"},
		"library":       {files{"Chart.yaml": header + "type: library"}, "", render.InvalidChart, "library chart"},
		"many files":    {many, "", render.InvalidChart, "more than 5000 files"},
		"nested":        {nested, "", render.InvalidChart, "nested more than 5"},
		"expanding":     {files{"charts/a.tgz": half, "charts/b.tgz": half}, "", render.InvalidChart, "more than 32 MiB"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := Render(request(c.files, c.properties, v1alpha1.Helm{}))
			fault, ok := errors.AsType[*render.Error](err)
			if !ok || fault.Reason != c.reason || !strings.Contains(fault.Message, c.want) || strings.Contains(fault.Message, "hunter2") {
				t.Errorf("got %#v, want %s with %q and no value", err, c.reason, c.want)
			}
		})
	}
}

func TestCompile(t *testing.T) {
	for want, chart := range map[string][]byte{
		"parse error at (app/templates/a.yaml:6)": archive("app", one("{{ nope }}")),
		"values.schema.json":                      archive("app", files{"values.schema.json": `{"type": 1}`}),
		"the definition pins v1.0.0":              charttest.Chart{Name: "app", Version: "2.0.0"}.Archive(),
		"not a gzipped tar":                       []byte("name: app"),
		"larger than 4 MiB":                       make([]byte, maxArchive+1),
	} {
		err := Compile(render.Definition{Name: "app", Helm: &v1alpha1.Helm{Version: "v1.0.0"}}, chart)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLongErrorKeepsItsCause(t *testing.T) {
	nested := `{{ define "a" }}{{ if lt . 50 }}{{ include "a" (add1 .) }}{{ else }}{{ index . 1 }}{{ end }}{{ end }}{{ include "a" 0 }}`
	_, err := Render(request(files{"templates/a.yaml": nested}, "", v1alpha1.Helm{}))
	if err == nil || len(err.Error()) > maxMessage+100 || !strings.Contains(err.Error(), "can't index") {
		t.Errorf("got %v, want a short error with its cause", err)
	}
}

func TestEveryProblemIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"syntax": {files{"templates/a.yaml": "{{ nope }}", "templates/b.yaml": "\n{{ if }}"}, []string{"a.yaml:1", "b.yaml:2"}},
		"YAML":   {files{"templates/a.yaml": "a: [", "templates/b.yaml": "text"}, []string{"a.yaml: rendered document 1", "b.yaml: a document is not"}},
		"values": {files{
			"Chart.yaml": header + "kubeVersion: '>=1.33'", "values.schema.json": `{"required": ["size"]}`,
			"templates/a.yaml": `{{ fail "pick a mode" }}`, "templates/b.yaml": `{{ index .Values.list 3 }}`,
			"templates/c.yaml": `{{ required "give a host" .Values.host }}{{ required "give a port" .Values.port }}`,
		}, []string{"kubeVersion", "size: is required", "pick a mode", "index of untyped nil", "give a host", "give a port"}},
	} {
		_, err := Render(request(c.files, "", v1alpha1.Helm{}))
		for _, want := range c.want {
			if err == nil || strings.Count(err.Error(), want) != 1 {
				t.Errorf("%s: got %v, want %q once", name, err, want)
			}
		}
	}
}

// TestValuesAreHelms compares with what Helm's packages make of the manifest that `helm install` sends.
func TestValuesAreHelms(t *testing.T) {
	block := func(name, style string) string {
		return object("v1", "ConfigMap", name) + "data:\n  v: " + style + "\n    line"
	}
	r := request(files{
		"templates/a.yaml": "{{- if true }}\n" + block("unended", "|") + "\n{{- end -}}",
		"templates/b.yaml": block("kept", "|+") + "\n\n---\n" + block("folded", ">") + "\n---\n" + block("stripped", "|-") + "\n",
		"templates/c.yaml": "\n   " + block("indented", "|") + "\n---\n  " + configMap("second", "{{ .Values.none }}"),
	}, "", v1alpha1.Helm{})
	c := must(loader.LoadArchive(bytes.NewReader(r.Chart)))(t)
	top := must(util.ToRenderValues(c, nil, common.ReleaseOptions{}, nil))(t)
	_, manifests, err := releaseutil.SortManifests(must(engine.Render(c, top))(t), nil, releaseutil.InstallOrder)
	if err != nil {
		t.Fatal(err)
	}
	var stream bytes.Buffer
	for _, m := range manifests {
		fmt.Fprintf(&stream, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	decoder := yaml.NewYAMLOrJSONDecoder(&stream, 4096)
	objects := must(Render(r))(t).Objects
	if len(objects) != len(manifests) {
		t.Fatalf("got %d objects, want %d", len(objects), len(manifests))
	}
	for _, got := range objects {
		var want map[string]any
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.Manifest.Object); diff != "" {
			t.Errorf("%s (-Helm +got):\n%s", got.Key, diff)
		}
	}
}

func TestHooks(t *testing.T) {
	hook := func(kind, name, annotations string) string { return annotated(kind, name, annotations) + "---\n" }
	chart := must(Render(request(files{"templates/a.yaml": hook("Pod", "b", "helm.sh/hook: 'test, Pre-Install'") +
		hook("ServiceAccount", "b", "helm.sh/hook: 'pre-install,post-delete', helm.sh/hook-delete-policy: 'hook-succeeded, hook-failed'") +
		hook("Pod", "z", "helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '-5'") +
		hook("Pod", "a", "helm.sh/hook: post-rollback, helm.sh/hook-weight: heavy") +
		hook("Pod", "test", "helm.sh/hook: test-success") +
		hook("Pod", "unknown", "helm.sh/hook: 'pre-install,crd-install'"),
	}, "", v1alpha1.Helm{})))(t)
	var got []string
	for _, h := range chart.Hooks {
		got = append(got, fmt.Sprint(h.Manifest.GetKind(), "/", h.Manifest.GetName(), h.Events, h.DeletePolicies))
	}
	want := []string{"Pod/z[pre-upgrade] []", "Pod/a[post-rollback] []", "ServiceAccount/b[pre-install post-delete] [hook-succeeded hook-failed]", "Pod/b[pre-install] []"}
	if diff := cmp.Diff(want, got); diff != "" || len(chart.Objects) > 0 {
		t.Errorf("got %d objects, and hooks (-want +got):\n%s", len(chart.Objects), diff)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
