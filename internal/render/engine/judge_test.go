package engine_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
)

func live(t *testing.T, source int, key, text string) render.Object {
	object, _ := decode(t, text).(map[string]any)
	return render.Object{Source: source, Key: key, Manifest: &unstructured.Unstructured{Object: object}}
}

func TestJudge(t *testing.T) {
	request := component(thing, `{"want":2}`, trait("plain", ``, ``), trait("route", ``, ``))
	request.Component.Definition.HealthPolicy = `isHealth: context.output.status.ready == parameter.want`
	request.Component.Definition.CustomStatus = `message: "\(context.output.status.ready) ready, \(context.status.healthy)"`
	request.Traits[1].Definition.HealthPolicy = `isHealth: context.outputs.route.status.hosts[0] != ""`
	for _, test := range []struct {
		name, status string
		healthy      bool
		message      string
	}{
		{"no status", `{}`, false, ""},
		{"part way", `{"status":{"ready":1,"hosts":[]}}`, false, "1 ready, false"},
		{"ready", `{"status":{"ready":2,"hosts":["a"]}}`, true, "2 ready, true"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := engine.New().Judge(t.Context(), request, []render.Object{live(t, 0, "", test.status), live(t, 2, "route", test.status)})
			if err != nil {
				t.Fatal(err)
			}
			want := []render.Verdict{{Healthy: &test.healthy, Message: test.message}, {}, {Healthy: &test.healthy}}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestJudgeHidesSecretData(t *testing.T) {
	const text = `{"kind":"Secret","data":{"a":"hunter2"},"stringData":{"a":"hunter2"},
		"metadata":{"name":"login","annotations":{"kubectl.kubernetes.io/last-applied-configuration":"hunter2"}}}`
	request := component(thing, ``)
	request.Component.Definition.CustomStatus = "import \"encoding/json\"\nmessage: json.Marshal(context)"
	object := live(t, 0, "", text)
	got, err := engine.New().Judge(t.Context(), request, []render.Object{object, live(t, 0, "other", text)})
	if err != nil {
		t.Fatal(err)
	}
	if message := got[0].Message; strings.Contains(message, secret) || !strings.Contains(message, "login") {
		t.Errorf("message: %s", message)
	}
	if diff := cmp.Diff(live(t, 0, "", text), object); diff != "" {
		t.Errorf("the live object changed:\n%s", diff)
	}
}

func TestJudgeExplainsABrokenPolicy(t *testing.T) {
	request := component(thing, ``)
	request.Component.Definition.HealthPolicy = `isHealth: context.output.status.phase > 1`
	got, err := engine.New().Judge(t.Context(), request, []render.Object{live(t, 0, "", `{"status":{"phase":"hunter2"}}`)})
	if err != nil {
		t.Fatal(err)
	}
	if v := got[0]; *v.Healthy || !strings.Contains(v.Message, "cannot be evaluated") || strings.Contains(v.Message, secret) {
		t.Errorf("got %v, %q", *v.Healthy, v.Message)
	}
}
