package compose_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/compose"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func wantRefusal(t *testing.T, err error, reason render.Reason, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*render.Error](err); !ok || refusal.Reason != reason || !strings.Contains(refusal.Message, text) {
		t.Errorf("got the error %v, want %s with %q", err, reason, text)
	}
}

func TestInstanceName(t *testing.T) {
	if got := compose.InstanceName("shop", "web"); got != "shop-web" {
		t.Errorf("got %q, want shop-web", got)
	}
	seen, long := map[string]bool{}, strings.Repeat("a", 53)
	for _, owner := range []string{"a.b", "a-b", long + "-aaaaa", long + "-aaaaaa", long + "-aaaaaaa", long + ".b" + long} {
		name := compose.InstanceName(owner, "web")
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 || seen[name] {
			t.Errorf("%q gives %q, which is taken or no label: %v", owner, name, problems)
		}
		seen[name] = true
	}
}

const shop = `[
  {name: web, type: webservice, instanceName: old, dependsOn: [db], properties: {image: a, big: 9007199254740993, env: {A: "1", B: "2"}, ports: [80, 81]},
   traits: [{type: scaler@v2, properties: {replicas: 1}}, {type: gateway}, {type: sidecar}, {type: sidecar}]},
  {name: db, type: worker}]`

func override(t *testing.T, overrides string) ([]v1alpha1.Component, error) {
	t.Helper()
	components := parse[[]v1alpha1.Component](t, shop)
	binding := parse[*v1alpha1.ApplicationBinding](t, "{metadata: {name: prod}, spec: {application: shop, overrides: "+overrides+"}}")
	merged, err := compose.Override(components, binding)
	if diff := cmp.Diff(parse[[]v1alpha1.Component](t, shop), components); diff != "" {
		t.Errorf("the argument was changed (-was +is):\n%s", diff)
	}
	return merged, err
}

func TestOverride(t *testing.T) {
	got, err := override(t, `[{component: db, disable: true}, {component: web, properties: {env: {A: null, C: "3"}, ports: [8080]}, traits: [
  {type: labels, properties: {tier: gold}}, {type: gateway, disable: true}, {type: scaler, properties: {replicas: 5}}]}]`)
	if err != nil {
		t.Fatal(err)
	}
	want := parse[[]v1alpha1.Component](t, `[{name: web, type: webservice, instanceName: prod-web, dependsOn: [],
  properties: {image: a, big: 9007199254740993, env: {B: "2", C: "3"}, ports: [8080]},
  traits: [{type: scaler@v2, properties: {replicas: 5}}, {type: sidecar}, {type: sidecar}, {type: labels, properties: {tier: gold}}]}]`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("components (-want +got):\n%s", diff)
	}
	got, err = override(t, `[{component: web, instanceName: front, traits: [{type: scaler@v3}]}]`)
	if err != nil || got[0].InstanceName != "front" || got[0].Traits[0].Type != "scaler@v3" || got[1].InstanceName != "prod-db" {
		t.Errorf("got %+v and the error %v, want front with scaler@v3, and prod-db", got, err)
	}
}

func TestOverrideRefuses(t *testing.T) {
	for overrides, want := range map[string]string{
		`[{component: we}]`:                                               `"we" matches no component (there are: web, db)`,
		`[{component: db}, {component: db}]`:                              "two overrides",
		`[{component: db, properties: [1]}]`:                              "must be a map",
		`[{component: db, traits: [{type: scaler, disable: true}]}]`:      "does not have",
		`[{component: web, traits: [{type: sidecar}]}]`:                   "ambiguous",
		`[{component: web, traits: [{type: scaler}, {type: scaler@v2}]}]`: "overridden twice",
	} {
		_, err := override(t, overrides)
		wantRefusal(t, err, compose.InvalidOverride, want)
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		components string
		reason     render.Reason
		text       string
	}{
		{`[{name: x, dependsOn: [a]}, {name: a, dependsOn: [b]}, {name: b, dependsOn: [a]}]`, compose.InvalidDependency, "cycle: a -> b -> a"},
		{`[{name: a, dependsOn: [a]}]`, compose.InvalidDependency, "a -> a"},
		{`[{name: a, dependsOn: [b]}]`, compose.InvalidDependency, `"b", which is not a component`},
		{`[{name: a}, {name: a}]`, compose.Duplicate, `named "a"`},
		{`[{name: a}, {name: b, instanceName: shop-a}]`, compose.Duplicate, `instance name "shop-a"`},
	} {
		wantRefusal(t, compose.Validate("shop", parse[[]v1alpha1.Component](t, c.components)), c.reason, c.text)
	}
}

func TestRequests(t *testing.T) {
	app := parse[*v1alpha1.Application](t, "{metadata: {name: shop}, spec: {components: "+shop+"}}")
	content, err := revision.Freeze(app, func(kind render.Kind, typ string) (render.Definition, error) {
		return render.Definition{Kind: kind, Name: typ}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	content.Namespace = "far"
	got, err := compose.Requests(content, compose.Where{Namespace: "home", ClusterVersion: "v1.36.3"})
	if err != nil {
		t.Fatal(err)
	}
	want := render.Request{Name: "db", Tenant: "home", Component: render.Use{Definition: render.Definition{Kind: render.ComponentKind, Name: "worker"}}, Context: render.Context{
		Name: "shop-db", Namespace: "far", AppName: "shop", AppRevision: "shop-v1", AppRevisionNum: 1, Cluster: "local", ClusterVersion: "v1.36.3",
	}}
	if diff := cmp.Diff(want, got[0].Request); diff != "" {
		t.Errorf("the first request (-want +got):\n%s", diff)
	}
	if web := got[1].Request; web.Context.Name != "old" || len(web.Traits) != 4 || string(web.Traits[0].Properties) != `{"replicas":1}` {
		t.Errorf("the second request is %+v, want the instance old with its traits", web)
	}
}

func TestALongApplicationNameFitsALabel(t *testing.T) {
	content := parse[revision.Content](t, `{spec: {components: [{name: a, type: t}]}, definitions: {ComponentDefinition: {t: {}}}}`)
	seen := map[string]bool{}
	for _, end := range []string{"a", "b"} {
		content.Application = strings.Repeat("a.", 126) + end
		components, err := compose.Requests(content, compose.Where{})
		if err != nil {
			t.Fatal(err)
		}
		name := components[0].Request.Context.AppName
		if faults := validation.IsValidLabelValue(name); len(faults) > 0 || seen[name] {
			t.Errorf("appName %q is taken, or no label's value: %v", name, faults)
		}
		seen[name] = true
	}
}

func TestDistinct(t *testing.T) {
	makes := func(name, manifest string) render.Component {
		return render.Component{
			Request: render.Request{Name: name, Context: render.Context{Namespace: "home"}},
			Objects: []render.Object{{Manifest: parse[*unstructured.Unstructured](t, manifest)}},
		}
	}
	a := makes("a", `{apiVersion: x.io/v1, kind: K, metadata: {name: one}}`)
	if err := compose.Distinct([]render.Component{a, makes("b", `{apiVersion: x.io/v1, kind: K, metadata: {name: one, namespace: far}}`)}); err != nil {
		t.Error(err)
	}
	err := compose.Distinct([]render.Component{a, makes("b", `{apiVersion: x.io/v2, kind: K, metadata: {name: one, namespace: home}}`)})
	wantRefusal(t, err, compose.Duplicate, `"a" and "b" both make K one`)
}
