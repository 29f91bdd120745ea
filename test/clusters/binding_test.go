package clusters_test

import (
	"fmt"
	"testing"
)

// boundShop runs only under its bindings. The stand-in kubelet fails the pods whose annotation says so.
func boundShop(image string, fail bool) string {
	return fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, namespace: $NS}, spec: {bindingsOnly: true,
		components: [{name: web, type: webservice, properties: {image: %s, annotations: {localcluster.trimtab.dev/fail: "%t"}}}]}}`, image, fail)
}

func boundTo(placement string) string {
	return `{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationBinding, metadata: {name: prod, namespace: $NS},
		spec: {application: shop, placement: ` + placement + `}}`
}

func TestBindingOutlastsADeadCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("all", "all: true"), boundShop("one", false), boundTo("all"))
	r.hub.await("ApplicationBinding/prod", clusters, "east west Ready Ready")
	r.hub.lacks("Deployment/prod-web")

	r.east.line.cut()
	r.hub.await("ApplicationBinding/prod", clusters, "east west Unknown Ready")
	r.hub.apply(boundShop("two", false))
	r.hub.await("ApplicationBinding/prod", "{.status.clusters[1]['snapshot.revision','status']}", "shop-v2 Ready")
	r.hub.says("ApplicationBinding/prod", "False ClusterUnavailable cluster east")

	// East has kept shop-v2 from being current, which must not take west back.
	r.hub.apply(governedBy("binding: prod"))
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "Complete shop-v2")
	r.west.is("Deployment/prod-web", podImage+" {.metadata.generation}", "two 2")

	r.hub.remove("ApplicationBinding/prod")
	r.west.gone("Deployment/prod-web")
	r.hub.says("ApplicationBinding/prod", "trimtab.dev/orphan=unreachable")
	r.east.is("Deployment/prod-web", podImage, "one")
	r.east.line.heal()
	r.hub.gone("ApplicationBinding/prod")
	r.east.gone("Deployment/prod-web")
}

func TestBindingMovesOnceItIsHealthyElsewhere(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.apply(placementOf("east", onEast), placementOf("west", onWest), boundShop("one", false), boundTo("east"))
	r.hub.await("ApplicationBinding/prod", clusters, "east Ready")
	identity := r.east.field("Deployment/prod-web", uid+"{.metadata.deletionTimestamp}")

	r.hub.apply(boundTo("misspelt"))
	r.hub.says("ApplicationBinding/prod", "NotPlaced")
	r.west.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: full, namespace: $NS}, spec: {hard: {pods: "0"}}}`)
	r.west.await("ResourceQuota/full", "{.status.hard.pods}", "0")
	r.hub.apply(boundTo("west"))
	r.west.await("Deployment/prod-web", "{.status.unavailableReplicas}", "1")
	r.hub.says("ApplicationBinding/prod", "cluster west")
	r.east.is("Deployment/prod-web", uid+"{.metadata.deletionTimestamp}", identity)

	r.west.remove("ResourceQuota/full")
	r.hub.await("ApplicationBinding/prod", clusters, "west Ready")
	r.east.gone("Deployment/prod-web")
}
