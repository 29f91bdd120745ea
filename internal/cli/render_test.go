package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/render/builtin"
)

const renderedApplication = `apiVersion: trimtab.dev/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  components:
  - name: web
`

func TestRenderCommand(t *testing.T) {
	t.Parallel()
	const (
		where = renderedApplication + `    type: where
---
apiVersion: trimtab.dev/v1alpha1
kind: ComponentDefinition
metadata: {name: where}
spec:
  schematic:
    cue:
      template: 'output: {apiVersion: "v1", kind: "ConfigMap", data: at: "\(context.cluster) \(context.clusterVersion.gitVersion)"}'
`
		usage = "; see 'trimtab render --help'\n"
	)
	for name, tc := range map[string]struct {
		stdin, args string
		want        outcome
	}{
		"flags": {where, "-f - -n a --cluster edge --cluster-version 1.30 shop", outcome{Stdout: `apiVersion: v1
data:
  at: edge v1.30.0
kind: ConfigMap
metadata:
  labels:
    app.oam.dev/component: shop-web
    app.oam.dev/name: shop
  name: shop-web
  namespace: a
`}},
		"nothing to make, as JSON": {"{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: a}, spec: {}}", "-f - -o json", outcome{
			Stdout: "{\n  \"apiVersion\": \"v1\",\n  \"items\": [],\n  \"kind\": \"List\"\n}\n",
			Stderr: "warning: <stdin>:1: Application a has no components, so it makes nothing\n",
		}},
		"a wrong property": {renderedApplication + "    type: worker\n    properties:\n      image: i\n      cmds: [run]\n", "-f -", outcome{
			Code: exitFinding, Stderr: `error: <stdin>:10: Application shop: component "web": property cmds is unknown (did you mean cmd?)` + "\n",
		}},
		"a misspelt field": {renderedApplication + "    type: worker\n    Properties: {}\n", "-f -", outcome{
			Code: exitUnusable, Stderr: "error: <stdin>:8: spec.components[0].Properties: unknown field, which the API server refuses or drops; write properties\n",
		}},
		"a bad version": {where, "-f - --cluster-version new", outcome{
			Code: exitUnusable, Stderr: `error: --cluster-version: "new" is not a version such as 1.34 or v1.34.3` + usage,
		}},
		"a chart with no name": {where, "-f - --chart web.tgz", outcome{
			Code: exitUnusable, Stderr: `error: --chart "web.tgz": write DEFINITION=PATH, once for each definition` + usage,
		}},
	} {
		if diff := cmp.Diff(tc.want, runTrimtab(t, tc.stdin, strings.Fields("render "+tc.args)...)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPrintedBuiltinsRenderAlike(t *testing.T) {
	t.Parallel()
	const app = renderedApplication + `    type: webservice
    properties: {image: i, ports: [{port: 80, expose: true}]}
    traits: [{type: scaler}, {type: env, properties: {env: {A: a}}}, {type: gateway, properties: {http: {/: 81}}}]
`
	copies := app
	for _, d := range builtin.All() {
		printed := runTrimtab(t, "", "render", "--builtin", d.Name)
		if printed.Code != exitOK || !strings.Contains(printed.Stdout, "template: |") {
			t.Fatalf("%s is not printed as a readable block: %+v", d.Name, printed)
		}
		copies += "---\n" + printed.Stdout
	}
	want := runTrimtab(t, app, "render", "-f", "-")
	if diff := cmp.Diff(want, runTrimtab(t, copies, "render", "-f", "-")); diff != "" || want.Code != exitOK {
		t.Errorf("%s(-built in +copied):\n%s", want.Stderr, diff)
	}
}
