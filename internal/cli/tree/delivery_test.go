package tree

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestDeliveriesAreDrawnUnderTheirOwners(t *testing.T) {
	object := func(kind, name, spec, ready, status string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(`{apiVersion: trimtab.dev/v1alpha1, kind: `+kind+`, metadata: {name: `+name+`, namespace: prod, generation: 1},
  spec: {`+spec+`}, status: {observedGeneration: 1, conditions: [{type: Ready, status: `+ready+`}], `+status+`}}`), obj); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	apps := []Node{describe(object("Application", "shop", "", `"True"`, `currentRevision: shop-v2, desired: {revision: shop-v2},
  clusters: [{name: local, status: Ready, components: [{name: web, status: Ready}]}],
  members: [{group: trimtab.dev, kind: ApplicationBinding, namespace: prod, name: live, status: InProgress},
    {kind: ConfigMap, namespace: prod, name: chosen, status: Ready}, {kind: Service, namespace: prod, name: web, component: web, status: Ready}]`))}
	join(apps, []*unstructured.Unstructured{
		object("ApplicationBinding", "unrelated", "application: other", `"True"`, ""),
		object("ApplicationBinding", "live", "application: shop, placement: regions", `Unknown, message: rolling out`, `
  currentRevision: shop-v1, desired: {revision: shop-v2}, clusters: [
    {name: east, status: InProgress, snapshot: {revision: shop-v1}, canary: {revision: shop-v2},
     components: [{name: web, status: Ready}, {name: web, canary: true, status: InProgress, message: 0 of 1 available}]},
    {name: west, status: Unknown, message: Target west is not ready}],
  members: [{kind: Service, namespace: prod, name: web, component: web, cluster: east, status: Ready},
    {kind: Pod, namespace: prod, name: web-canary, component: web, canary: true, cluster: east, status: InProgress},
    {kind: Service, namespace: prod, name: web, component: web, cluster: west, status: Unknown}]`),
	}, []*unstructured.Unstructured{
		object("ApplicationDeployment", "live", "binding: live", `Unknown, message: wave 1 waits for east`, `phase: Progressing, updated: 0/2, weight: 10`),
	})
	const want = `Application.trimtab.dev prod/shop  Ready
│  revision: shop-v2
├─ Component web  Ready
│  └─ Service web  Ready
├─ ConfigMap chosen  Ready
└─ ApplicationBinding live  InProgress: rolling out
   │  placement: regions
   │  revision: shop-v1, desired shop-v2
   ├─ ApplicationDeployment live  InProgress: wave 1 waits for east
   │     progress: Progressing, 0/2 clusters updated, 10% of requests to the canary
   ├─ Cluster east  InProgress
   │  │  revision: shop-v1, canary shop-v2
   │  ├─ Component web  Ready
   │  │  └─ Service web  Ready
   │  └─ Canary web  InProgress: 0 of 1 available
   │     └─ Pod web-canary  InProgress
   └─ Cluster west  Unknown: Target west is not ready
      └─ Service web  Unknown
`
	if diff := cmp.Diff(want, Text(apps, func(line string) string { return line })); diff != "" {
		t.Errorf("text (-want +got):\n%s", diff)
	}
	if chart := Mermaid(apps); strings.Count(chart, `["Service web`) != 3 || strings.Count(chart, `["Component web`) != 2 || strings.Count(chart, "-->") != 12 {
		t.Errorf("want a box for each Service and component, and 12 edges, got:\n%s", chart)
	}
	if (View{Applications: apps}).Ready() {
		t.Error("a view with an unready binding is ready")
	}
}
