package clusters_test

import (
	"encoding/base64"
	"testing"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
)

func TestAChartsHooksAndLookupsOnATarget(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	hook := func(event string) string {
		return `{apiVersion: batch/v1, kind: Job, metadata: {name: ` + event + `, annotations: {helm.sh/hook: ` + event + `}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}`
	}
	chart := charttest.Chart{Name: "c", Version: "1.0.0", Files: map[string]string{
		"templates/before.yaml": hook("pre-install"), "templates/after.yaml": hook("post-delete"),
		"templates/seen.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: seen},
  data: {v: {{ dig "data" "v" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "source") }} } }`,
	}}
	source := func(value string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: $NS}, data: {v: ` + value + `}}`
	}
	r.hub.apply(source("hub"), placementOf("west", onWest), boundTo("west"),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: chart, namespace: $NS}, binaryData: {chart.tgz: `+base64.StdEncoding.EncodeToString(chart.Archive())+`}}`,
		`{apiVersion: trimtab.dev/v1alpha1, kind: ComponentDefinition, metadata: {name: chart, namespace: $NS}, spec: {schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}}}`,
		`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, namespace: $NS}, spec: {bindingsOnly: true, components: [{name: web, type: chart}]}}`)
	r.west.await("ConfigMap/seen", "{.data.v}", "nothing")
	r.west.is("Job/pre-install", "{.status.succeeded}", "1")
	r.west.apply(source("west"))
	r.west.await("ConfigMap/seen", "{.data.v}", "west")

	r.hub.remove("ApplicationBinding/prod")
	r.hub.gone("ApplicationBinding/prod")
	r.west.is("Job/post-delete", "{.status.succeeded}", "1")
	r.west.gone("ConfigMap/seen", "Job/pre-install")
}
