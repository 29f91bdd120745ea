package operations

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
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

// The HTTPRoute's own schema adds nothing here.
const routeCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: httproutes.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}},
  spec: {group: gateway.networking.k8s.io, scope: Namespaced, names: {plural: httproutes, kind: HTTPRoute},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func configMap(metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}"
}

func objects(manifests ...string) string {
	return "{name: objects, type: k8s-objects, properties: {objects: [" + strings.Join(manifests, ",") + "]}}"
}

func webservice(image, traits string) string {
	return fmt.Sprintf("{name: web, type: webservice, properties: {image: %q, ports: [{port: 80, expose: true}]}, traits: [%s]}", image, traits)
}

func rollingAt(image string) string {
	return trimtab("Application", "shop/rolling", "components: ["+webservice(image, "{type: gateway, properties: {http: {/: 80}, parentRefs: [{name: gw}]}}")+"]")
}

func apiAt(image string) string {
	return trimtab("Application", "shop/api", "bindingsOnly: true, components: ["+webservice(image, "")+"]")
}

// furnish makes one of every way in which an object can be tied to Trimtab.
func (c cluster) furnish() {
	c.apply(routeCRD, namespace("shop"), namespace("shop-data"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: shop},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: shop, name: default}]}`,
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: trimtab-system, name: chart}, binaryData: {web.tgz: %s}}",
			base64.StdEncoding.EncodeToString(charttest.Web().Archive())),
		trimtab("ComponentDefinition", "trimtab-system/chart", "schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}"),
		trimtab("TraitDefinition", "shop/tier", `schematic: {cue: {template: 'patch: metadata: labels: tier: "gold"'}}`),
		trimtab("Application", "shop/shop", "components: ["+strings.Join([]string{
			webservice("shop:1", "{type: tier}"),
			"{name: chart, type: chart, dependsOn: [web]}",
			"{name: migrate, type: task, properties: {image: migrate}}",
			objects(configMap("name: elsewhere, namespace: shop-data"), configMap("name: shared"),
				configMap("name: protected, annotations: {trimtab.dev/prune: disabled}"), namespace("made"),
				"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'shop:reader'}}",
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {"on": "no", "y": "1e3\n---\n\u202e"}}`,
				trimtab("Application", "shop/inner", "components: ["+objects(configMap("name: of-inner"))+"]")),
		}, ",")+"]"),
		trimtab("Application", "shop/leaving", "components: ["+objects(configMap("name: slow, namespace: shop-data, finalizers: [example.com/slow]"))+"]"),
		apiAt("api:1"), trimtab("ApplicationBinding", "shop/pinned", "application: api, revision: api-v1, namespace: shop-data"),
		trimtab("ApplicationDeployment", "shop/rolling", "application: rolling, traffic: {steps: [{weight: 20}]}"), rollingAt("rolling:1"),
		trimtab("Application", "default/far", "bindingsOnly: true, components: ["+webservice("far:1", "")+"]"),
		trimtab("ApplicationBinding", "default/abroad", "application: far, placement: far"),
		trimtab("Placement", "default/far", "resourceSelector: {matchLabels: {group: far}}"),
		`{apiVersion: trimtab.dev/v1alpha1, kind: RemoteResource, metadata: {namespace: default, name: greeting, labels: {group: far}},
			spec: {manifest: `+configMap("name: greeting")+`}}`,
		`{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {namespace: shop, name: legacy},
			spec: {addOwnerRef: true, componentKinds: [{group: "", kind: ConfigMap}], selector: {matchLabels: {of: legacy}}}}`,
		configMap("namespace: shop, name: of-legacy, labels: {of: legacy}"), configMap("namespace: shop, name: keeper"))
	delete(mappers, c.stack)
	c.ready(shop, inner, leaving, pinned, rolling, abroad, greeting)
	c.await("configmaps shop/of-legacy", ownerKinds, "Application")
	c.await(governor, "{.status.phase}", "Complete")

	c.apply(apiAt("api:2"), rollingAt("rolling:2"),
		configMap("namespace: shop, name: shared, ownerReferences: ["+c.reference("configmaps shop/keeper")+"]"),
		configMap("namespace: shop, name: by-hand, ownerReferences: ["+c.reference(shop)+"]"),
		configMap("namespace: shop, name: of-a-crd, ownerReferences: ["+c.reference("customresourcedefinitions targets.trimtab.dev")+"]"))
	c.remove(leaving)
	c.await("configmaps shop-data/slow", "{.metadata.deletionGracePeriodSeconds}", "0")
	c.await("applications.trimtab.dev shop/api", "{.status.latestRevision}", "api-v2")
	c.await(governor, "{.status.phase}", "Waiting")
}

// neighbours are others' objects that resemble Trimtab's.
func (c cluster) neighbours() []string {
	c.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: host_1, leaseDurationSeconds: 3600},
			metadata: {namespace: trimtab-system, name: website.member.host.1, labels: {trimtab.dev/component: website, trimtab.dev/lease: member}}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: website.trimtab-system}}`,
		`{apiVersion: v1, kind: Secret, metadata: {namespace: trimtab-system, name: mine, labels: {app.kubernetes.io/name: trimtab}}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: from-a-hub, labels: {owner.trimtab.dev/binding: hub-uid}, annotations: {
			trimtab.dev/child: hub-uid/binding/components//ConfigMap/shop/from-a-hub/east, trimtab.dev/owner: trimtab.dev/v1alpha1 ApplicationBinding shop/pinned}}}`)
	c.patch("clusterroles trimtab-view", `{"metadata": {"labels": {"app.kubernetes.io/name": "mine"}}}`)
	return []string{
		"leases trimtab-system/website.member.host.1", "mutatingwebhookconfigurations website.trimtab-system", "secrets trimtab-system/mine",
		"configmaps shop/from-a-hub", "configmaps shop/of-legacy", "configmaps trimtab-system/chart", "configmaps trimtab-system/config-podmeta",
		"clusterroles trimtab-view", "customresourcedefinitions applications.app.k8s.io", "namespaces trimtab-system",
	}
}

func (c cluster) reference(key string) string {
	return "{" + c.read(key, "apiVersion: {.apiVersion}, kind: {.kind}, name: {.metadata.name}, uid: {.metadata.uid}") + "}"
}

// census is the UID of each object that is not being deleted.
type census map[string]types.UID

func (c cluster) census(resources ...string) census {
	all := census{}
	for _, resource := range resources {
		list, err := c.resource(resource).List(c.Context(), metav1.ListOptions{})
		c.must(err)
		for _, obj := range list.Items {
			if obj.GetDeletionTimestamp() == nil {
				all[resource+" "+strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/")] = obj.GetUID()
			}
		}
	}
	return all
}

// workloads leaves out the installation, and what Kubernetes replaces by itself.
func (c cluster) workloads(more ...string) census {
	all := c.census(slices.Concat(more, []string{
		"deployments", "replicasets", "pods", "jobs", "services", "configmaps", "namespaces", "clusterroles", "controllerrevisions",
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
