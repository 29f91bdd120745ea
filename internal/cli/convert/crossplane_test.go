package convert

import (
	"strings"
	"testing"
)

func object(name, spec string) string {
	return `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: ` + name + `}, spec: {` + spec + `
  providerConfigRef: {name: east}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap}}}}`
}

const (
	providerConfigEast = `{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: east},
  spec: {credentials: {source: Secret, secretRef: {namespace: fleet, name: east-access, key: config}}}}`
	remoteApplication = `{apiVersion: workload.crossplane.io/v1alpha1, kind: KubernetesApplication, metadata: {name: wiki, namespace: team}, spec: {
  targetSelector: {matchExpressions: [{key: tier, operator: Exists}]}, resourceSelector: {matchLabels: {app: wiki}},
  resourceTemplates: [{metadata: {name: pages, labels: {app: wiki}}, spec: {secrets: [{name: db}],
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: p, namespace: wiki, uid: u}}}}]}}`
	kubernetesTargetWest = `{apiVersion: workload.crossplane.io/v1alpha1, kind: KubernetesTarget, metadata: {name: west, labels: {tier: a}}, spec: {connectionSecretRef: {name: w}}}`
)

func TestKubernetesApplication(t *testing.T) {
	objects := byName(convertClean(t, remoteApplication, kubernetesTargetWest))
	checkYAML(t, `{expectedResources: 1, targetSelector: {matchExpressions: [{key: tier, operator: Exists}]},
  resourceSelector: {matchLabels: {app: wiki, trimtab.dev/placement: wiki}}}`, objects["Placement wiki"], "spec")
	checkYAML(t, `{name: pages, namespace: team, labels: {app: wiki, trimtab.dev/placement: wiki}}`, objects["RemoteResource pages"], "metadata")
	checkYAML(t, `{secrets: [{name: db, remoteName: pages-db}], manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: p, namespace: wiki}}}`, objects["RemoteResource pages"], "spec")
	checkYAML(t, `{kubeconfigSecretRef: {name: w}}`, objects["Target west"], "spec")
	checkYAML(t, `{tier: a}`, objects["Target west"], "metadata", "labels")
}

func TestObjectsShareAPlacementBesideTheirTarget(t *testing.T) {
	result := convertClean(t, object("a", ""), object("b", ""), providerConfigEast)
	var got []string
	for _, o := range result.Objects {
		got = append(got, o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName())
	}
	check(t, "objects", []string{"Target fleet/east", "Placement fleet/east-objects", "RemoteResource fleet/a", "RemoteResource fleet/b"}, got)
	objects := byName(result)
	checkYAML(t, `{targetSelector: {matchLabels: {trimtab.dev/target: east}}, resourceSelector: {matchLabels: {trimtab.dev/placement: east-objects}}}`, objects["Placement east-objects"], "spec")
	checkYAML(t, `{trimtab.dev/placement: east-objects}`, objects["RemoteResource b"], "metadata", "labels")
	checkYAML(t, `{name: b, namespace: default}`, objects["RemoteResource b"], "spec", "manifest", "metadata")
}

func TestObjectPolicies(t *testing.T) {
	for spec, want := range map[string]string{
		`managementPolicies: ["*"],`:                                          "null",
		`managementPolicies: [Observe, Create, Update, Delete],`:              "null",
		`managementPolicies: [Observe, Create, Update, LateInitialize],`:      "OrphanOnDelete",
		`deletionPolicy: Orphan,`:                                             "OrphanOnDelete",
		`managementPolicy: ObserveCreateUpdate,`:                              "OrphanOnDelete",
		`managementPolicy: Observe,`:                                          "ObserveOnly",
		`managementPolicies: [Observe], deletionPolicy: Delete, watch: true,`: "ObserveOnly",
	} {
		checkYAML(t, want, byName(convertClean(t, object("a", spec)))["RemoteResource a"], "spec", "policy")
	}
	checkYAML(t, "ObserveOnly", byName(convertLossy(t, object("a", `managementPolicies: [Observe, Delete],`)))["RemoteResource a"], "spec", "policy")
}

func TestObjectWithTheServersDefaults(t *testing.T) {
	exported := func(propagation string) string {
		return strings.Replace(object("a", `managementPolicies: ["*"], deletionPolicy: Delete, watch: false, readiness: {policy: SuccessfulCreate, noRequeue: false},`),
			"forProvider: {", "forProvider: {deletionPropagationPolicy: "+propagation+", ", 1)
	}
	check(t, "objects", convertClean(t, object("a", "")).Objects, convertClean(t, exported("Background")).Objects)
	convertClean(t, exported("Foreground"))
	checkWithheld(t, "spec.forProvider.deletionPropagationPolicy", exported("Orphan"))
}
