package convert

import (
	"slices"
	"strings"
	"testing"
)

func withChart(component string) string {
	return `{apiVersion: core.oam.dev/v1beta1, kind: Application, metadata: {name: a, namespace: shop}, spec: {components: [{name: db, ` + component + `}]}}`
}

func TestVelaHelmComponents(t *testing.T) {
	for component, want := range map[string]struct{ helm, component string }{
		`type: helmchart, properties: {chart: {source: pg, repoURL: "https://charts.test", version: 1.2.3}, release: {name: main, namespace: shop},
  values: {size: 2}, valuesFrom: [{kind: Secret, name: s}], options: {createNamespace: true}}`: {
			`{repository: "https://charts.test", chart: pg, version: 1.2.3}`,
			`{name: db, instanceName: main, properties: {size: 2}, propertiesFrom: [{secretKeyRef: {name: s, key: values.yaml}}]}`,
		},
		`type: helmchart, properties: {chart: {source: "oci://registry.test/c/pg:1.2.3", auth: {secretRef: {name: login}}}, options: {skipHooks: true}}`: {
			`{repository: "oci://registry.test/c", chart: pg, version: 1.2.3, secretRef: {name: login}, skipHooks: true}`, `{name: db, instanceName: db}`,
		},
		`type: helm, properties: {repoType: helm, url: "https://charts.test", chart: pg, version: 1.2.3, targetNamespace: shop, interval: 1m,
  valuesFrom: [{kind: ConfigMap, name: c, valuesKey: k, targetPath: auth.user, optional: true}]}`: {
			`{repository: "https://charts.test", chart: pg, version: 1.2.3}`,
			`{name: db, instanceName: shop-db, propertiesFrom: [{configMapKeyRef: {name: c, key: k, optional: true}, path: auth.user}]}`,
		},
	} {
		objects := convertClean(t, withChart(component)).Objects
		if len(objects) != 2 {
			t.Fatalf("got %d objects, want a definition and an Application", len(objects))
		}
		checkYAML(t, want.helm, objects[0], "spec", "schematic", "helm")
		checkYAML(t, `[{type: `+objects[0].GetName()+`, `+want.component[1:]+`]`, objects[1], "spec", "components")
	}
}

func TestVelaHelmLosses(t *testing.T) {
	const chart = `chart: {source: pg, repoURL: "https://charts.test", version: 1.2.3}`
	for component, want := range map[string]string{
		`type: helm, properties: {repoType: git, url: "https://git.test", chart: ./pg}`: "only a chart in a Helm repository",
		`type: helm, properties: {url: "https://charts.test", chart: pg, version: "*"}`: "one exact version",
		`type: helmchart, properties: {` + chart + `, release: {namespace: other}}`:     `the release is in namespace "other"`,
		`type: helmchart, properties: {` + chart + `, options: {atomic: true}}`:         "options.atomic",
	} {
		findings := convertLossy(t, withChart(component)).Findings
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity != Note && strings.Contains(f.Message, want) }) {
			t.Errorf("no loss says %s: %v", want, findings)
		}
	}
}
