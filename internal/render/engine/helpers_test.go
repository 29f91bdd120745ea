package engine_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/data"
)

// secret is the property value that no error may quote.
const secret = "hunter2"

const thing = `output: {apiVersion: "example.com/v1", kind: "Thing"}` + "\n"

func component(template, properties string, traits ...render.Use) render.Request {
	return render.Request{
		Name: "web",
		Context: render.Context{
			Name: "shop-web", Namespace: "team", AppName: "shop", AppRevision: "shop-v3", AppRevisionNum: 3,
			AppLabels: map[string]string{"tier": "gold"}, Cluster: "local", ClusterVersion: "v1.36.3-eks.1",
		},
		Component: render.Use{
			Definition: render.Definition{Kind: render.ComponentKind, Name: "server", Template: template},
			Properties: json.RawMessage(properties),
		},
		Traits: traits,
	}
}

func trait(name, template, properties string) render.Use {
	return render.Use{
		Definition: render.Definition{Kind: render.TraitKind, Name: name, Template: template},
		Properties: json.RawMessage(properties),
	}
}

func decode(t testing.TB, text string) any {
	t.Helper()
	value, err := data.Decode([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func wantField(t *testing.T, object render.Object, path, want string) {
	t.Helper()
	got, _, _ := unstructured.NestedFieldNoCopy(object.Manifest.Object, strings.Split(path, ".")...)
	if diff := cmp.Diff(decode(t, want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

func wantError(t *testing.T, err error, reason render.Reason, text string) {
	t.Helper()
	var got *render.Error
	if !errors.As(err, &got) || got.Reason != reason || !strings.Contains(got.Message, text) {
		t.Fatalf("got %#v, want %s with %q", err, reason, text)
	}
	if strings.Contains(got.Message, secret) {
		t.Errorf("the error quotes a value: %v", err)
	}
}
