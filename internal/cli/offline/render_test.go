package offline

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

var renderer = engine.New()

// object takes a name as NAME or NAMESPACE/NAME, and is two lines long.
func object(kind, name, spec string) string {
	if namespace, rest, ok := strings.Cut(name, "/"); ok {
		name = rest + ", namespace: " + namespace
	}
	return fmt.Sprintf("---\n{apiVersion: trimtab.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

func app(name, typ string) string {
	return object("Application", name, "components: [{name: web, type: '"+typ+"'}]")
}

// marking is a definition whose object shows which definition it was.
func marking(name, mark, version string) string {
	return object("ComponentDefinition", name, `version: '`+version+`', schematic: {cue: {template: `+
		`'output: {apiVersion: "v1", kind: "ConfigMap", data: mark: "`+mark+`"}'}}`)
}

type use struct {
	input, namespace string
	names            []string
	options          Options
	// want is a line for each object, or a part of the error.
	want, wantError, wantWarning string
}

func (u use) run(t *testing.T) {
	t.Helper()
	documents, err := manifest.Parse("in.yaml", []byte(u.input))
	if err != nil {
		t.Fatal(err)
	}
	in, unread := Load(documents, u.namespace)
	instances, err := in.Select(u.names...)
	var objects []*unstructured.Unstructured
	if err = cmp.Or(errors.Join(unread...), err); err == nil {
		u.options.Renderer, u.options.ClusterVersion = renderer, DefaultClusterVersion
		objects, err = in.Render(t.Context(), instances, u.options)
	}
	var got []string
	for _, o := range objects {
		mark, _, _ := unstructured.NestedString(o.Object, "data", "mark")
		if replicas, found, _ := unstructured.NestedInt64(o.Object, "spec", "replicas"); found {
			mark = fmt.Sprint(replicas)
		}
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s/%s %s", o.GetKind(), o.GetNamespace(), o.GetName(), mark)))
	}
	if got := strings.Join(got, "\n"); got != u.want {
		t.Errorf("got objects:\n%s\nwant:\n%s", got, u.want)
	}
	if (err != nil) != (u.wantError != "") || !strings.Contains(fmt.Sprint(err), u.wantError) {
		t.Errorf("got error %v, want %q", err, u.wantError)
	}
	if got := strings.Join(in.Warnings, "\n"); (got != "") != (u.wantWarning != "") || !strings.Contains(got, u.wantWarning) {
		t.Errorf("got warnings %q, want %q", got, u.wantWarning)
	}
}

func TestRender(t *testing.T) {
	const worker = "components: [{name: web, type: worker, properties: {image: i}}]"
	shop, only := object("Application", "shop", worker), object("Application", "shop", "bindingsOnly: true, "+worker)
	prod := object("ApplicationBinding", "prod", "application: shop, namespace: live, overrides: [{component: web, traits: [{type: scaler, properties: {replicas: 3}}]}]")
	versions := marking("d", "old", "1.0.0") + marking("d", "new", "2.0.0")
	same := func(name, more string) string {
		return object("ApplicationBinding", name, "application: shop, overrides: [{component: web, instanceName: web}]"+more)
	}
	vela := func(schematic string) string {
		return "---\n{apiVersion: core.oam.dev/v1beta1, kind: ComponentDefinition, metadata: {name: d, namespace: vela-system}, spec: {schematic: " + schematic + "}}\n"
	}
	for name, u := range map[string]use{
		"an Application and its binding": {input: shop + prod, want: "Deployment default/shop-web\nDeployment live/prod-web 3"},
		"a namespace":                    {input: shop + app("own/blog", "d") + marking("own/d", "m", ""), namespace: "n", want: "Deployment n/shop-web\nConfigMap own/blog-web m"},
		"chosen by name":                 {input: shop + prod + app("bad", "absent"), names: []string{"binding/prod"}, want: "Deployment live/prod-web 3"},
		"a name of another kind":         {input: shop + prod, names: []string{"application/prod"}, wantError: `no Application or ApplicationBinding "application/prod"`},
		"bindingsOnly":                   {input: only + prod, names: []string{"shop"}, want: "Deployment live/prod-web 3"},
		"bindingsOnly with none":         {input: only, wantWarning: "makes nothing"},
		"a pinned binding": {
			input: only + object("ApplicationBinding", "p", "application: shop, revision: shop-v7"), want: "Deployment default/p-web", wantWarning: "pinned to shop-v7",
		},
		"a binding alone": {input: prod, wantError: `in.yaml:2: ApplicationBinding prod: the input has no Application "shop"`},
		"dependencies first": {
			input: marking("d", "", "") + object("Application", "a", "components: [{name: x, type: d, dependsOn: [z]}, {name: z, type: d}]"),
			want:  "ConfigMap default/a-z\nConfigMap default/a-x",
		},
		"one fault prints nothing": {input: shop + app("blog", "worker"), wantError: `in.yaml:4: Application blog: component "web": property image is required`},

		"the namespace comes first": {
			input: marking("trimtab-system/worker", "system", "") + marking("a/worker", "own", "") + app("a/x", "worker") + app("b/x", "worker"),
			want:  "ConfigMap a/x-web own\nConfigMap b/x-web system",
		},
		"another namespace's":    {input: marking("a/d", "", "") + app("b/x", "d"), wantError: "the input has one in namespace a"},
		"no namespace":           {input: marking("d", "m", "") + app("b/x", "d"), want: "ConfigMap b/x-web m", wantWarning: "apply it in b"},
		"no namespace, with -n":  {input: marking("d", "m", "") + app("b/x", "d"), namespace: "a", wantError: "the input has one in namespace a"},
		"versions":               {input: versions + app("a", "d") + app("b", "d@v1.0.0"), want: "ConfigMap default/a-web new\nConfigMap default/b-web old"},
		"a numbered version":     {input: versions + app("a", "d@v1"), want: "ConfigMap default/a-web old", wantWarning: "its own history"},
		"an absent version":      {input: versions + app("a", "d@3.0.0"), wantError: `no version "3.0.0"`},
		"a built-in's version":   {input: app("a", "worker@v1"), wantError: "is built in"},
		"KubeVela's definition":  {input: vela(`{cue: {template: 'output: {apiVersion: "v1", kind: "Secret"}'}}`) + app("b/a", "d"), want: "Secret b/a-web"},
		"an unusable one":        {input: vela("{terraform: {configuration: x}}") + app("a", "d"), wantError: "Terraform"},
		"an unusable one unused": {input: vela("{terraform: {configuration: x}}") + shop, want: "Deployment default/shop-web"},

		"the same document twice": {input: shop + shop, want: "Deployment default/shop-web"},
		"two of one name":         {input: shop + app("default/shop", "d"), wantError: "in.yaml:4: Application shop is also at in.yaml:2"},
		"two of one version":      {input: marking("d", "a", "") + marking("d", "b", "") + shop, wantError: "is also at in.yaml:2"},
		"two owners":              {input: only + same("a", "") + same("b", ""), wantError: "ApplicationBinding a makes Deployment web too"},
		"two owners, two places":  {input: only + same("a", "") + same("b", ", placement: p"), want: "Deployment default/web\nDeployment default/web"},
		"other kinds":             {input: shop + "---\n{apiVersion: v1, kind: Service}", want: "Deployment default/shop-web", wantWarning: "1 Service"},
		"not yet converted":       {input: "{apiVersion: core.oam.dev/v1beta1, kind: Application}", wantError: "holds no Application", wantWarning: "trimtab convert"},
		"scopes": {
			input: object("Application", "a", `components: [{name: x, type: k8s-objects, properties: {objects: [{apiVersion: v1, kind: Namespace},
  {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: other}}, {apiVersion: e.com/v1, kind: Site, metadata: {name: s}},
  {apiVersion: e.com/v1, kind: Tenant, metadata: {name: t}}]}}]`) +
				"---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: e.com, names: {kind: Tenant}, scope: Cluster}}",
			want: "Namespace /a-x\nSecret other/s\nSite default/s\nTenant /t",
		},
	} {
		t.Run(name, u.run)
	}
}

func TestCharts(t *testing.T) {
	chart := charttest.Web()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		charttest.Repository(chart).ServeHTTP(w, r)
	}))
	defer server.Close()

	folder := t.TempDir()
	chart.Files["Chart.yaml"] = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	for name, text := range chart.Files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	packed, err := ReadChart(folder)
	if err != nil {
		t.Fatal(err)
	}

	const want = "Service default/shop-web\nDeployment default/shop-web 2"
	shop := object("Application", "shop", "components: [{name: web, type: d, properties: {replicas: 2}}]")
	remote := shop + object("ComponentDefinition", "d", "schematic: {helm: {repository: '"+server.URL+"', chart: web, version: 1.0.0}}")
	held := shop + object("ComponentDefinition", "trimtab-system/d", "schematic: {helm: {configMap: {name: c, key: k}, version: 1.0.0}}")
	configMap := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, binaryData: {k: " + base64.StdEncoding.EncodeToString(chart.Archive()) + "}}"
	for name, u := range map[string]use{
		"from a ConfigMap":    {input: held + configMap, want: want},
		"with no ConfigMap":   {input: held, wantError: "ConfigMap trimtab-system/c"},
		"from a folder":       {input: remote, options: Options{Charts: map[string][]byte{"d": packed}}, want: want},
		"for no definition":   {input: remote, options: Options{Charts: map[string][]byte{"e": packed}}, wantError: `no Helm ComponentDefinition "e"`},
		"no host is allowed":  {input: remote, wantError: "--allow-chart-host 127.0.0.1:"},
		"another one allowed": {input: remote, options: Options{ChartHosts: []string{"charts.example.com"}}, wantError: "--allow-chart-host 127.0.0.1:"},
	} {
		t.Run(name, u.run)
	}
	if n := requests.Load(); n > 0 {
		t.Errorf("the repository got %d requests without being allowed", n)
	}
	t.Run("from a repository", use{input: remote, options: Options{ChartHosts: []string{"127.0.0.1"}}, want: want}.run)
}

func TestWhatOnlyAClusterKnows(t *testing.T) {
	chart := func(template string) Options {
		return Options{Charts: map[string][]byte{"d": charttest.Chart{Name: "c", Version: "1.0.0", Files: map[string]string{
			"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {mark: "` + template + `"}}`,
			"templates/b.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}`,
			"crds/c.yaml":      `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}}`,
		}}.Archive()}}
	}
	definition := object("ComponentDefinition", "d", "schematic: {helm: {configMap: {name: c}, version: 1.0.0}}")
	shop := func(more string) string {
		return definition + object("Application", "shop", "components: [{name: web, type: d, "+more+"}]")
	}
	want := func(mark string) string {
		return "CustomResourceDefinition /crd\nConfigMap default/shop-web " + mark + "\nPod default/hook"
	}
	const (
		value  = "propertiesFrom: [{secretKeyRef: {name: s, key: k}, path: key}]"
		secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: given}}"
	)
	for name, u := range map[string]use{
		"shared CRDs":     {input: shop("") + app("blog", "d"), options: chart("x"), want: want("x") + "\nConfigMap default/blog-web x"},
		"lookup":          {input: shop(""), options: chart(`{{ len (lookup "v1" "Secret" "a" "b") }}`), want: want("0"), wantWarning: "without a cluster: Secret a/b"},
		"random":          {input: shop(""), options: chart(`{{ len (randAlpha 9) }}`), want: want("9"), wantWarning: "are placeholders"},
		"capabilities":    {input: shop(""), options: chart(`{{ .Capabilities.APIVersions.Has "x/v1" }}`), want: want("false"), wantWarning: "only the built-in APIs"},
		"null":            {input: shop("properties: {a: null}"), options: chart("x"), want: want("x"), wantWarning: "--server-side"},
		"a source":        {input: shop(value) + secret, options: chart("{{ .Values.key }}"), want: want("given")},
		"a missing value": {input: shop(value), options: chart("{{ .Values.key }}"), want: want("placeholder"), wantWarning: "no Secret s"},
		"a missing document": {
			input: shop("propertiesFrom: [{secretKeyRef: {name: s, key: k}}]"), options: chart(`{{ required "give a key" .Values.key }}`),
			wantError: "without all of its propertiesFrom", wantWarning: "no Secret s",
		},
	} {
		t.Run(name, u.run)
	}
}
