package operations

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

const (
	shop       = "applications.trimtab.dev shop/shop"
	rolling    = "applications.trimtab.dev shop/rolling"
	leaving    = "applications.trimtab.dev shop/leaving"
	inner      = "applications.trimtab.dev shop/inner"
	pinned     = "applicationbindings shop/pinned"
	abroad     = "applicationbindings default/abroad"
	greeting   = "remoteresources default/greeting"
	governor   = "applicationdeployments shop/rolling"
	route      = "httproutes shop/rolling-web"
	weights    = "{range .spec.rules[*].backendRefs[*]}{.name}={.weight} {end}"
	ownerKinds = "{.metadata.ownerReferences[*].kind}"
)

func rollingAt(image string) string {
	return admin.Trimtab("Application", "shop/rolling", "components: ["+admin.Webservice(image, "{type: gateway, properties: {http: {/: 80}, parentRefs: [{name: gw}]}}")+"]")
}

func apiAt(image string) string {
	return admin.Trimtab("Application", "shop/api", "bindingsOnly: true, components: ["+admin.Webservice(image, "")+"]")
}

// furnish makes one of every way in which an object can be tied to Trimtab.
func (c cluster) furnish() {
	c.Apply(admin.RouteCRD, admin.Namespace("shop"), admin.Namespace("shop-data"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: shop},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: shop, name: default}]}`,
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: trimtab-system, name: chart}, binaryData: {web.tgz: %s}}",
			base64.StdEncoding.EncodeToString(charttest.Web().Archive())),
		admin.Trimtab("ComponentDefinition", "trimtab-system/chart", "schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}"),
		admin.Trimtab("TraitDefinition", "shop/tier", `schematic: {cue: {template: 'patch: metadata: labels: tier: "gold"'}}`),
		admin.Trimtab("Application", "shop/shop", "components: ["+strings.Join([]string{
			admin.Webservice("shop:1", "{type: tier}"),
			"{name: chart, type: chart, dependsOn: [web]}",
			"{name: migrate, type: task, properties: {image: migrate}}",
			admin.Objects(admin.ConfigMap("name: elsewhere, namespace: shop-data"), admin.ConfigMap("name: shared"),
				admin.ConfigMap("name: protected, annotations: {trimtab.dev/prune: disabled}"), admin.Namespace("made"),
				"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'shop:reader'}}",
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {"on": "no", "y": "1e3\n---\n\u202e"}}`,
				admin.Trimtab("Application", "shop/inner", "components: ["+admin.Objects(admin.ConfigMap("name: of-inner"))+"]")),
		}, ",")+"]"),
		admin.Trimtab("Application", "shop/leaving", "components: ["+admin.Objects(admin.ConfigMap("name: slow, namespace: shop-data, finalizers: [example.com/slow]"))+"]"),
		apiAt("api:1"), admin.Trimtab("ApplicationBinding", "shop/pinned", "application: api, namespace: shop-data"),
		admin.Trimtab("ApplicationDeployment", "shop/rolling", "application: rolling, traffic: {steps: [{weight: 20}]}"), rollingAt("rolling:1"),
		admin.Trimtab("Application", "default/far", "bindingsOnly: true, components: ["+admin.Webservice("far:1", "")+"]"),
		admin.Trimtab("ApplicationBinding", "default/abroad", "application: far, placement: far"),
		admin.Trimtab("Placement", "default/far", "resourceSelector: {matchLabels: {group: far}}"),
		`{apiVersion: trimtab.dev/v1alpha1, kind: RemoteResource, metadata: {namespace: default, name: greeting, labels: {group: far}},
			spec: {manifest: `+admin.ConfigMap("name: greeting")+`}}`,
		`{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {namespace: shop, name: legacy},
			spec: {addOwnerRef: true, componentKinds: [{group: "", kind: ConfigMap}], selector: {matchLabels: {of: legacy}}}}`,
		admin.ConfigMap("namespace: shop, name: of-legacy, labels: {of: legacy}"), admin.ConfigMap("namespace: shop, name: keeper"))
	c.Ready(shop, inner, leaving, pinned, rolling, abroad, greeting)
	c.Await("configmaps shop/of-legacy", ownerKinds, "Application")
	c.Await(governor, "{.status.phase}", "Complete")

	digest := c.Read("storedrevisions shop/api-v1", `{.metadata.labels.revisions\.trimtab\.dev/digest}`)
	c.Patch(pinned, `{"spec": {"revision": "api-v1-`+digest[2:14]+`"}}`)
	c.Await(pinned, "{.status.observedGeneration}", "2")
	c.Apply(apiAt("api:2"), rollingAt("rolling:2"),
		admin.ConfigMap("namespace: shop, name: shared, ownerReferences: ["+c.reference("configmaps shop/keeper")+"]"),
		admin.ConfigMap("namespace: shop, name: by-hand, ownerReferences: ["+c.reference(shop)+"]"),
		admin.ConfigMap("namespace: shop, name: of-a-crd, ownerReferences: ["+c.reference("customresourcedefinitions targets.trimtab.dev")+"]"))
	c.Remove(leaving)
	c.Await("configmaps shop-data/slow", "{.metadata.deletionGracePeriodSeconds}", "0")
	c.Await("applications.trimtab.dev shop/api", "{.status.latestRevision}", "api-v2")
	c.Await(governor, "{.status.phase}", "Waiting")
}

// neighbours are others' objects that resemble Trimtab's.
func (c cluster) neighbours() []string {
	c.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: host_1, leaseDurationSeconds: 3600},
			metadata: {namespace: trimtab-system, name: website.member.host.1, labels: {trimtab.dev/component: website, trimtab.dev/lease: member}}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: website.trimtab-system}}`,
		`{apiVersion: v1, kind: Secret, metadata: {namespace: trimtab-system, name: mine, labels: {app.kubernetes.io/name: trimtab}}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: from-a-hub, labels: {owner.trimtab.dev/binding: hub-uid}, annotations: {
			trimtab.dev/child: hub-uid/binding/components//ConfigMap/shop/from-a-hub/east, trimtab.dev/owner: trimtab.dev/v1alpha1 ApplicationBinding shop/pinned}}}`)
	c.Patch("clusterroles trimtab-view", `{"metadata": {"labels": {"app.kubernetes.io/name": "mine"}}}`)
	return []string{
		"leases trimtab-system/website.member.host.1", "mutatingwebhookconfigurations website.trimtab-system", "secrets trimtab-system/mine",
		"configmaps shop/from-a-hub", "configmaps shop/of-legacy", "configmaps trimtab-system/chart", "configmaps trimtab-system/config-podmeta",
		"clusterroles trimtab-view", "customresourcedefinitions applications.app.k8s.io", "namespaces trimtab-system",
	}
}

func (c cluster) reference(key string) string {
	return "{" + c.Read(key, "apiVersion: {.apiVersion}, kind: {.kind}, name: {.metadata.name}, uid: {.metadata.uid}") + "}"
}

// census is the UID of each object that is not being deleted.
type census map[string]types.UID

func (c cluster) census(resources ...string) census {
	all := census{}
	c.Each(resources, func(key string, obj *unstructured.Unstructured) { all[key] = obj.GetUID() })
	return all
}

// workloads leaves out the installation, and what Kubernetes replaces by itself.
func (c cluster) workloads(more ...string) census {
	all := c.census(slices.Concat(more, []string{
		"deployments", "replicasets", "pods", "jobs", "services", "configmaps", "namespaces", "clusterroles",
	})...)
	maps.DeleteFunc(all, func(key string, _ types.UID) bool { return strings.Contains(key, " trimtab-") })
	return all
}

func (c cluster) keeps(want, got census) {
	c.Helper()
	for key, uid := range want {
		if got[key] != uid {
			c.Errorf("%s has the UID %q, want %q", key, got[key], uid)
		}
	}
}
