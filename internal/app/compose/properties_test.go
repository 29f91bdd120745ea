package compose

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func TestPropertiesFrom(t *testing.T) {
	sources := map[string]map[string]any{
		"Secret login":   {"kind": "Secret", "data": map[string]any{"password": "aHVudGVyMg=="}},
		"ConfigMap base": {"kind": "ConfigMap", "data": map[string]any{"doc": "\ufeffdb: {size: 9007199254740993, user: a, gone: null}\r\n", "empty": ""}},
	}
	const secret, document = `{secretKeyRef: {name: login, key: password}, path: db.password}`, `{configMapKeyRef: {name: base, key: doc}}`
	for name, c := range map[string]struct{ component, override, want string }{
		"precedence": {
			component: `properties: {db: {user: b, password: c}}, propertiesFrom: [` + secret + `, ` + document + `]`,
			want:      `{"db":{"gone":null,"password":"hunter2","size":9007199254740993,"user":"b"}}`,
		},
		"escaped dot":          {component: `propertiesFrom: [{secretKeyRef: {name: login, key: password}, path: 'a\.b.c'}]`, want: `{"a.b":{"c":"hunter2"}}`},
		"optional and empty":   {component: `propertiesFrom: [{secretKeyRef: {name: none, key: k, optional: true}}, {configMapKeyRef: {name: base, key: empty}}]`, want: `{}`},
		"an override's source": {component: `properties: {db: {password: dev}}`, override: `propertiesFrom: [` + secret + `]`, want: `{"db":{"password":"hunter2"}}`},
		"an override's value":  {component: `propertiesFrom: [` + secret + `]`, override: `properties: {db: {password: test}}`, want: `{"db":{"password":"test"}}`},
		"every problem": {
			component: `propertiesFrom: [{secretKeyRef: {name: none, key: k}}, {configMapKeyRef: {name: base, key: k}}, {secretKeyRef: {name: login, key: password}}]`,
			want: "propertiesFrom[0]: Secret none does not exist; propertiesFrom[1]: ConfigMap base has no key k; " +
				"propertiesFrom[2]: Secret login must have a YAML map in password, or set path to use it as one string",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				components []v1alpha1.Component
				binding    v1alpha1.ApplicationBinding
			)
			if yaml.Unmarshal([]byte(`[{name: c, `+c.component+`}]`), &components) != nil || yaml.Unmarshal([]byte(`[{component: c, `+c.override+`}]`), &binding.Spec.Overrides) != nil {
				t.Fatal("the case is not YAML")
			}
			merged, err := Override(components, &binding)
			if err != nil {
				t.Fatal(err)
			}
			component := &render.Component{PropertiesFrom: merged[0].PropertiesFrom}
			if merged[0].Properties != nil {
				component.Request.Component.Properties = merged[0].Properties.Raw
			}
			got, err := Properties(component, func(kind, name string) (*unstructured.Unstructured, error) {
				if object := sources[kind+" "+name]; object != nil {
					return &unstructured.Unstructured{Object: object}, nil
				}
				return nil, nil
			})
			if string(got) != c.want && fmt.Sprint(err) != c.want {
				t.Errorf("got %s and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestLostNulls(t *testing.T) {
	const file = `{"spec": {"components": [{"properties": {"limits": {"cpu": null}}}]}}`
	for stored, want := range map[string]bool{file: false, strings.Replace(file, `"cpu": null`, "", 1): true} {
		var app v1alpha1.Application
		if err := yaml.Unmarshal([]byte(stored), &app); err != nil {
			t.Fatal(err)
		}
		app.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: file}
		if got := LostNulls(&app); got != want {
			t.Errorf("%s: got %t, want %t", stored, got, want)
		}
	}
}
