package engine_test

import (
	"testing"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
)

func TestPatchOfEveryOutput(t *testing.T) {
	every := trait("every", `parameter: more?: [...string]
		// +patchStrategy=jsonMergePatch
		patchOutputs: {
			for name, _ in context.outputs {(name): spec: n: 2}
			for name in parameter.more {(name): spec: n: 2}
		}`, ``)
	if _, err := engine.New().Render(t.Context(), component(thing, ``, every)); err != nil {
		t.Errorf("with no outputs: %v", err)
	}
	objects, err := engine.New().Render(t.Context(), component(thing+`outputs: a: {apiVersion: "v1", kind: "A", spec: n: 1}`, ``, every))
	if err != nil {
		t.Fatal(err)
	}
	wantField(t, objects[1], "spec.n", `2`)
}

func TestServicesOfOneName(t *testing.T) {
	service := func(key, spec string) string {
		return `outputs: ` + key + `: {apiVersion: "v1", kind: "Service", metadata: name: context.name, spec: ` + spec + `}`
	}
	own := thing + service("own", `{selector: a: "b", type: "NodePort", ports: [{port: 53, protocol: "UDP"}, {port: 80, protocol: "TCP", nodePort: 30080}]}`)
	route := trait("route", service("added", `{selector: a: "b", ports: [{port: 80, targetPort: 8080}, {port: 53}]}`), ``)
	route.Definition.HealthPolicy = `isHealth: context.outputs.added.spec.type == "NodePort"`
	renderer, request := engine.New(), component(own, ``, route)
	objects, err := renderer.Render(t.Context(), request)
	if err != nil || len(objects) != 2 {
		t.Fatalf("got %d objects and %v, want the workload and one Service", len(objects), err)
	}
	wantField(t, objects[1], "spec", `{"selector": {"a": "b"}, "type": "NodePort", "ports": [
		{"port": 53, "protocol": "UDP"}, {"port": 80, "protocol": "TCP", "nodePort": 30080, "targetPort": 8080}, {"port": 53}]}`)
	if verdicts, err := renderer.Judge(t.Context(), request, objects); err != nil || !*verdicts[1].Healthy {
		t.Errorf("got %+v and %v, want the trait to see the Service", verdicts, err)
	}

	request.Component.Definition.HealthPolicy = `isHealth: context.outputs.own != _|_`
	for _, refused := range []render.Request{request, component(own, ``, trait("route", service("added", `selector: a: "c"`), ``))} {
		_, err = renderer.Render(t.Context(), refused)
		wantError(t, err, render.InvalidTemplate, `outputs.own and outputs.added of trait "route" are both Service "shop-web"`)
	}
}

func TestThereIsNoReplicaKey(t *testing.T) {
	objects, err := engine.New().Render(t.Context(), component(thing+`output: spec: context.replicaKey`, ``))
	if err != nil {
		t.Fatal(err)
	}
	wantField(t, objects[0], "spec", `""`)
}
