package delivery

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
)

func TestRedact(t *testing.T) {
	for _, held := range []string{"p@ss word", "postgres://u:p%40ss%20word@db", "password=p%40ss+word", "[db]\nkey = p@ss word\n"} {
		c := render.Component{Objects: []render.Object{{Manifest: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "stringData": map[string]any{"value": held},
		}}}}}
		c.Request.Traits = []render.Use{{Properties: []byte(`{"image": "shop:1", "logins": [{"password": "p@ss word"}]}`)}}
		if got, want := (&Observer{Components: []render.Component{c}}).redact("shop:1 has p@ss word in "+held), "shop:1 has REDACTED in REDACTED"; got != want {
			t.Errorf("with %q: got %q, want %q", held, got, want)
		}
	}
}
