package clusters_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	value = "{.data.value}"
	uid   = "{.metadata.uid}"
	picks = "{.status.targets[*]}"
)

func TestGroupLandsTogether(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	service := func(rest string) string {
		return remoteOf("shop", "service", `{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS-shop}, spec: {selector: {app: web}, `+rest+`}}`, "")
	}
	r.hub.apply(
		`{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: $NS}, stringData: {value: hunter2}}`,
		remoteOf("shop", "web", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS-shop}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: nginx}]}}}}`, "secrets: [{name: db, remoteName: web-db}]"),
		service("ports: [{port: 80}], publishNotReadyAddresses: true"),
		remoteOf("shop", "plain", `{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}`, ""),
		placementOf("shop", "expectedResources: 4"))
	r.hub.says("Placement/shop", "matches 3 of the 4 RemoteResources expected")
	r.hub.says("RemoteResource/service", `namespaces "$NS-shop" not found`)
	r.hub.apply(remoteOf("shop", "namespace", `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-shop}}`, ""))
	r.hub.ready("Placement/shop")
	r.hub.is("Placement/shop", "{.status.resourcesReady}", "4/4")

	picked, other := r.east, r.west
	if r.hub.field("Placement/shop", picks) == "west" {
		picked, other = other, picked
	}
	picked.is("Deployment/$NS-shop/web", "{.status.availableReplicas}", "1")
	picked.is("Secret/$NS-shop/web-db", value, "aHVudGVyMg==")
	picked.is("ConfigMap/plain", "{.metadata.namespace}", "$NS")
	other.lacks("Namespace/$NS-shop")
	other.lacks("ConfigMap/plain")
	r.hub.is("RemoteResource/web", "{.status.clusters[*].remote.availableReplicas}", "1")

	address := picked.field("Service/$NS-shop/web", "{.spec.clusterIP}")
	r.hub.apply(service("ports: [{port: 81}]"))
	picked.await("Service/$NS-shop/web", "{.spec.ports[*].port} {.spec.clusterIP} {.spec.publishNotReadyAddresses}", "81 "+address+" ")

	r.hub.patch("Secret/db", `{"stringData": {"value": "hunter3"}}`)
	picked.await("Secret/$NS-shop/web-db", value, "aHVudGVyMw==")
	for _, text := range []string{r.log(), r.hub.field("RemoteResource/web", "{.status}")} {
		if strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
			t.Errorf("a Secret's data is in %s", text)
		}
	}
}

func TestPlacementsCreatedTogetherSpread(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var all []string
	for i := range 10 {
		all = append(all, placementOf(fmt.Sprint("p", i), ""))
	}
	r.hub.apply(strings.Join(all, "\n---\n"))
	load := map[string]int{}
	for i := range all {
		r.hub.ready(fmt.Sprint("Placement/p", i))
		load[r.hub.field(fmt.Sprint("Placement/p", i), picks)]++
	}
	if load["east"] != 5 || load["west"] != 5 {
		t.Errorf("want five on each Target, got %v", load)
	}
}

// drifting returns a function that changes a delivered object, and returns how long it took to be repaired.
func drifting(t testing.TB) func() time.Duration {
	r := newRig(t)
	r.hub.apply(placementOf("g", onEast), noteOf("g", "note", "wanted", ""))
	r.hub.ready("RemoteResource/note")
	client, _ := r.east.locate("ConfigMap/note")
	return func() time.Duration {
		events, err := client.Watch(t.Context(), metav1.ListOptions{
			FieldSelector: "metadata.name=note", ResourceVersion: r.east.field("ConfigMap/note", "{.metadata.resourceVersion}"), TimeoutSeconds: new(int64(90)),
		})
		r.check(err)
		defer events.Stop()
		began := time.Now()
		r.east.patch("ConfigMap/note", `{"data": {"value": "drifted"}}`)
		for event := range events.ResultChan() {
			if obj, ok := event.Object.(*unstructured.Unstructured); ok {
				if got, _, _ := unstructured.NestedString(obj.Object, "data", "value"); got == "wanted" {
					return time.Since(began)
				}
			}
		}
		t.Fatal("the drift was not repaired")
		return 0
	}
}

func TestDriftIsRepaired(t *testing.T) {
	t.Parallel()
	t.Logf("repaired after %v", drifting(t)())
}

// BenchmarkDrift times from sending a change to a remote object until its repair is seen. The target is a second.
func BenchmarkDrift(b *testing.B) {
	drift := drifting(b)
	var took []time.Duration
	for b.Loop() {
		took = append(took, drift())
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(took[len(took)-1].Milliseconds()), "worst-ms")
}
