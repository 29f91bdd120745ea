package mask

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/builtin"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestObject(t *testing.T) {
	for given, want := range map[string]string{
		`{kind: Secret, type: Opaque, data: {a: aGk=, b: eW8=}, stringData: {c: hi}}`:            `{kind: Secret, type: Opaque, data: {a: (secret 1), b: (secret 2)}, stringData: {c: (secret 1)}}`,
		`{kind: RemoteResource, spec: {manifest: {kind: Secret, stringData: {pin: 1234}}}}`:      `{kind: RemoteResource, spec: {manifest: {kind: Secret, stringData: {pin: (secret 1)}}}}`,
		`{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: a, b: c}}}`: `{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: (secret 1), b: c}}}`,
		`{kind: ConfigMap, data: {a: b}}`: `{kind: ConfigMap, data: {a: b}}`,
	} {
		obj := &unstructured.Unstructured{Object: parse[map[string]any](t, given)}
		if diff := cmp.Diff(parse[map[string]any](t, want), New().Object(obj).Object); diff != "" {
			t.Errorf("%s (-want +got):\n%s", given, diff)
		}
		if !cmp.Equal(obj.Object, parse[map[string]any](t, given)) {
			t.Errorf("%s was changed", given)
		}
	}
}

func TestContent(t *testing.T) {
	lookup := func(kind render.Kind, typ string) (render.Definition, error) {
		switch typ {
		case "login":
			return render.Definition{Kind: kind, Name: typ, Template: `import "strings"
parameter: {user: string, password: string}
output: {apiVersion: "v1", kind: "Secret", metadata: labels: user: parameter.user, stringData: key: strings.ToUpper(parameter.password)}`}, nil
		case "optional":
			return render.Definition{Kind: kind, Name: typ, Template: `parameter: {user: string, password: string, auth: *false | bool}
output: {apiVersion: "v1", kind: "ConfigMap", data: user: parameter.user}
if parameter.auth {outputs: login: {apiVersion: "v1", kind: "Secret", stringData: key: parameter.password}}`}, nil
		case "chart":
			return render.Definition{Kind: kind, Name: typ, Helm: &v1alpha1.Helm{Chart: typ}}, nil
		}
		d, _ := builtin.Lookup(kind, typ)
		return d, nil
	}
	for _, tc := range []struct{ typ, given, want string }{
		{"worker", `{image: a, cpu: 1}`, `{image: a, cpu: 1}`},
		{"login", `{user: ann, password: hunter2}`, `{user: ann, password: (secret 1)}`},
		{"login", `{user: ann, password: [hunter2]}`, `{user: (secret 2), password: [(secret 1)]}`},
		{"optional", `{user: ann, password: hunter2}`, `{user: ann, password: (secret 1)}`},
		{"chart", `{auth: {enabled: true, pin: 1234}}`, `{auth: {enabled: true, pin: (secret 1)}}`},
		{"k8s-objects", `{objects: [{apiVersion: v1, kind: Secret, data: {a: aGk=}}]}`, `{objects: [{apiVersion: v1, kind: Secret, data: {a: (secret 1)}}]}`},
	} {
		app := parse[v1alpha1.Application](t, `{metadata: {name: shop}, spec: {components: [{name: c, type: `+tc.typ+`, properties: `+tc.given+`}]}}`)
		content, err := revision.Freeze(&app, lookup)
		if err != nil {
			t.Fatal(err)
		}
		got := New().Content(t.Context(), engine.New(), "default", content).Spec.Components[0].Properties.Raw
		if diff := cmp.Diff(parse[map[string]any](t, tc.want), parse[map[string]any](t, string(got))); diff != "" {
			t.Errorf("%s %s (-want +got):\n%s", tc.typ, tc.given, diff)
		}
	}
}
