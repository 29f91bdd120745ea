package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

func parse(t *testing.T, text string) (f fields) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &f); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return f
}

func manifest(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: %s}, %s", apiVersion, kind, name, rest)
}

func workload(kind, name, labels, pod string) string {
	return manifest("apps/v1", kind, name, fmt.Sprintf("spec: {selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[1]s}}, spec: {%s}}}", labels, pod))
}

func image(tag string) string { return "containers: [{image: " + tag + "}]" }

func web(tag string) string { return workload("Deployment", "web", "app: web", image(tag)) }

func service(name, selector, rest string) string {
	return manifest("v1", "Service", name, "spec: {selector: {"+selector+"}, "+rest+"}")
}

func route(name, rules string) string {
	return manifest("gateway.networking.k8s.io/v1", "HTTPRoute", name, "spec: {rules: ["+rules+"]}")
}

var (
	webService = service("web", "app: web", "ports: [{port: 80}]")
	webRoute   = route("web", "{backendRefs: [{name: web, port: 80}]}")
)

func component(t *testing.T, name string, manifests ...string) render.Component {
	c := render.Component{Request: render.Request{Name: name, Context: render.Context{Namespace: "shop"}}}
	for i, m := range manifests {
		c.Objects = append(c.Objects, render.Object{Key: fmt.Sprint(i), Manifest: &unstructured.Unstructured{Object: parse(t, m)}})
	}
	return c
}

func planAt(stage v1alpha1.RolloutStage, weight int32) Plan {
	return Plan{governor: "shop", clusters: []v1alpha1.ClusterRollout{{Name: "a", Stage: stage, Weight: weight}}}
}

// arranged returns what is applied by KIND/NAME. It fails if an object is listed twice or an argument is changed.
func arranged(t *testing.T, plan Plan, stable, candidate []string, live ...string) map[string]fields {
	t.Helper()
	both := func() []render.Component {
		return []render.Component{component(t, "web", stable...), component(t, "web", candidate...)}
	}
	in := both()
	var existing []*unstructured.Unstructured
	for _, o := range component(t, "live", live...).Objects {
		o.Manifest.SetNamespace("shop")
		existing = append(existing, o.Manifest)
	}
	out, err := plan.Arrange("a", in[:1], in[1:], existing)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(both(), in); diff != "" {
		t.Fatalf("the arguments changed:\n%s", diff)
	}
	all := map[string]fields{}
	for _, c := range out {
		for _, o := range c.Objects {
			key := o.Manifest.GetKind() + "/" + o.Manifest.GetName()
			if all[key] != nil {
				t.Fatalf("%s is listed twice", key)
			}
			all[key] = o.Manifest.Object
		}
	}
	return all
}

func wantFields(t *testing.T, got fields, want string) {
	t.Helper()
	if diff := cmp.Diff(parse(t, want), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantPresent(t *testing.T, all map[string]fields, want string) {
	t.Helper()
	got, wanted := map[string]bool{}, map[string]bool{}
	for key := range all {
		got[key] = true
	}
	for _, key := range strings.Fields(want) {
		wanted[key] = true
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("objects (-want +got):\n%s", diff)
	}
}

func TestStages(t *testing.T) {
	claim := manifest("v1", "PersistentVolumeClaim", "data", "")
	stable := []string{web("v1"), webService, webRoute, claim, workload("StatefulSet", "db", "app: db", image("v1")), manifest("v1", "ConfigMap", "old", "")}
	candidate := []string{
		web("v2"), webService, webRoute, claim, workload("StatefulSet", "db", "app: db", image("v2")),
		manifest("v1", "ServiceAccount", "new", ""), manifest("networking.k8s.io/v1", "Ingress", "new", ""),
	}
	split := func(weight int) string {
		return fmt.Sprintf("{name: web, port: 80, weight: %d}, {name: web-canary, port: 80, weight: %d}", 100-weight, weight)
	}
	for _, tc := range []struct {
		stage                   v1alpha1.RolloutStage
		weight                  int32
		primary, backends, more string
	}{
		{v1alpha1.StageCanary, 0, "v1", "{name: web, port: 80}", ""},
		{v1alpha1.StageCanary, 20, "v1", split(20), ""},
		{v1alpha1.StagePromoting, 100, "v2", split(100), "Ingress/new"},
		{v1alpha1.StageReturning, 0, "v2", "{name: web, port: 80}", "Ingress/new"},
		{v1alpha1.StageRestoring, 100, "v1", split(100), ""},
		{v1alpha1.StageDraining, 0, "v1", "{name: web, port: 80}", ""},
	} {
		t.Run(fmt.Sprint(tc.stage, tc.weight), func(t *testing.T) {
			all := arranged(t, planAt(tc.stage, tc.weight), stable, candidate)
			wantPresent(t, all, `Deployment/web Deployment/web-canary Service/web Service/web-canary HTTPRoute/web
				PersistentVolumeClaim/data StatefulSet/db ConfigMap/old ServiceAccount/new `+tc.more)
			wantFields(t, all["Deployment/web"], web(tc.primary))
			wantFields(t, one(all["StatefulSet/db"], "spec", "template", "spec"), image(tc.primary))
			wantFields(t, one(all["Deployment/web-canary"], "spec", "template", "spec"), image("v2"))
			wantFields(t, one(all["HTTPRoute/web"], "spec", "rules"), "backendRefs: ["+tc.backends+"]")
		})
	}
}

func TestRetiringRouteLeavesTheCanary(t *testing.T) {
	stable := component(t, "web", web("v1"), webService, webRoute)
	candidate := component(t, "web", web("v2"), webService, route("renamed", "{backendRefs: [{name: web, port: 80}]}"))
	out, err := planAt(v1alpha1.StageReturning, 0).Arrange("a", []render.Component{stable}, []render.Component{candidate}, nil)
	if err != nil {
		t.Fatal(err)
	}
	applied := index(slices.DeleteFunc(out, func(c render.Component) bool { return c.Retiring }))[address{routeKind, "shop", "web"}]
	if applied == nil {
		t.Fatal("the stable revision's route is held, so it keeps the canary's weight")
	}
	wantFields(t, applied.Object, webRoute)
}

func TestWhatIsCopied(t *testing.T) {
	const reads = "containers: [{envFrom: [{configMapRef: {name: a}}, {configMapRef: {name: b}}]}], volumes: [{secret: {secretName: a}}]"
	config := func(value string) []string {
		return []string{
			workload("Deployment", "web", "app: web", reads), manifest("v1", "ConfigMap", "a", "data: {k: "+value+"}"),
			manifest("v1", "ConfigMap", "b", ""), manifest("v1", "Secret", "a", "stringData: {k: "+value+"}"), webService,
		}
	}
	recreate := func(tag string) string {
		return strings.Replace(web(tag), "spec: {", "spec: {strategy: {type: Recreate}, ", 1)
	}
	scaler := manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", "spec: {scaleTargetRef: {kind: Deployment, name: web}}")
	twin := workload("Deployment", "twin", "app: web, id: twin", image("v1"))
	for name, tc := range map[string]struct {
		stable, candidate []string
		want              string
	}{
		"nothing for metadata": {[]string{web("v1")}, []string{strings.Replace(web("v1"), "name: web", "name: web, labels: {a: b}", 1)}, "Deployment/web"},
		"not Recreate":         {[]string{recreate("v1")}, []string{recreate("v2")}, "Deployment/web"},
		"the autoscaler": {[]string{web("v1"), scaler}, []string{web("v2"), scaler},
			"Deployment/web Deployment/web-canary HorizontalPodAutoscaler/web HorizontalPodAutoscaler/web-canary"},
		"configuration that differs": {config("one"), config("two"),
			"Deployment/web Deployment/web-canary Service/web Service/web-canary ConfigMap/a ConfigMap/a-canary ConfigMap/b Secret/a Secret/a-canary"},
		"all behind one Service": {[]string{web("v1"), twin, webService}, []string{web("v2"), twin, webService},
			"Deployment/web Deployment/web-canary Deployment/twin Deployment/twin-canary Service/web Service/web-canary"},
		"a renamed Deployment, which the stable Service would select": {[]string{web("v1"), webService}, []string{twin, webService},
			"Deployment/web Deployment/twin-canary Service/web Service/web-canary"},
		"not a StatefulSet that the stable Service would select": {[]string{web("v1"), webService},
			[]string{workload("StatefulSet", "web", "app: web", ""), webService}, "Deployment/web Service/web"},
		"not a new component": {nil, []string{web("v2"), webService}, "Deployment/web Service/web"},
	} {
		t.Run(name, func(t *testing.T) {
			wantPresent(t, arranged(t, planAt(v1alpha1.StageCanary, 20), append(tc.stable, webRoute), append(tc.candidate, webRoute)), "HTTPRoute/web "+tc.want)
		})
	}
	all := arranged(t, planAt(v1alpha1.StageCanary, 20), append(config("one"), webRoute, scaler), append(config("two"), webRoute, scaler))
	wantFields(t, one(all["Deployment/web-canary"], "spec", "template", "spec"), strings.ReplaceAll(reads, ": a}", ": a-canary}"))
	wantFields(t, one(all["ConfigMap/a"], "data"), "k: one")
	wantFields(t, one(all["HorizontalPodAutoscaler/web-canary"], "spec", "scaleTargetRef"), "kind: Deployment, name: web-canary")
}

func TestCanarySize(t *testing.T) {
	scaled := func(name string, replicas int) string {
		return manifest("apps/v1", "Deployment", name, fmt.Sprintf("spec: {replicas: %d}", replicas))
	}
	five := strings.Replace(web("v2"), "spec: {", "spec: {replicas: 5, ", 1)
	scaler := manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", "spec: {minReplicas: 2, maxReplicas: 10, scaleTargetRef: {kind: Deployment, name: web}}")
	for name, tc := range map[string]struct {
		candidate, live []string
		replicas, floor int64
	}{
		"the live primary's":               {[]string{web("v2")}, []string{scaled("web", 12)}, 12, 0},
		"the candidate's, if that is more": {[]string{five}, []string{scaled("web", 2)}, 5, 0},
		"not less as the primary shrinks":  {[]string{web("v2")}, []string{scaled("web", 2), scaled("web-canary", 12)}, 12, 0},
		"its autoscaler's minimum":         {[]string{web("v2"), scaler}, []string{scaled("web", 7), scaled("web-canary", 9)}, 7, 7},
		"within the autoscaler's maximum":  {[]string{web("v2"), scaler}, []string{scaled("web", 12)}, 12, 10},
	} {
		all := arranged(t, planAt(v1alpha1.StageCanary, 0), []string{web("v1"), webRoute}, append(tc.candidate, webRoute), tc.live...)
		replicas := number(one(all["Deployment/web-canary"], "spec"), "replicas", 1)
		if floor := number(one(all["HorizontalPodAutoscaler/web-canary"], "spec"), "minReplicas", 0); replicas != tc.replicas || floor != tc.floor {
			t.Errorf("%s: got %d replicas and a minimum of %d, want %d and %d", name, replicas, floor, tc.replicas, tc.floor)
		}
		wantFields(t, all["Deployment/web"], web("v1"))
	}
}

func TestEachSelectorKeepsToItsRevision(t *testing.T) {
	const labels = "app.kubernetes.io/name: web, app.kubernetes.io/instance: shop, tier: front"
	chart := func(tag string) []string {
		return []string{
			workload("Deployment", "web", labels, image(tag)), webRoute,
			service("web", "app.kubernetes.io/name: web, app.kubernetes.io/instance: shop", "type: NodePort, clusterIP: 10.0.0.9, ports: [{port: 80, nodePort: 30080}]"),
			service("front", "tier: front", "clusterIP: None"),
			manifest("networking.k8s.io/v1", "NetworkPolicy", "web", "spec: {podSelector: {matchLabels: {tier: front}}}"),
		}
	}
	all := arranged(t, planAt(v1alpha1.StageCanary, 20), chart("v1"), chart("v2"))
	for _, own := range []string{"", "-canary"} {
		for _, selector := range []fields{
			one(all["Service/web"+own], "spec", "selector"), one(all["Service/front"+own], "spec", "selector"),
			one(all["Deployment/web"+own], "spec", "selector", "matchLabels"),
		} {
			for _, pods := range []string{"", "-canary"} {
				if got := selects(selector, &unstructured.Unstructured{Object: all["Deployment/web"+pods]}); got != (own == pods) {
					t.Errorf("%v selects the pods of web%s: %t", selector, pods, got)
				}
			}
		}
	}
	spec := one(all["Service/web-canary"], "spec")
	delete(spec, "selector")
	wantFields(t, spec, "ports: [{port: 80}]")
	wantFields(t, one(all["NetworkPolicy/web"], "spec", "podSelector"),
		"matchLabels: {}, matchExpressions: [{key: tier, operator: In, values: [front, front-canary]}]")
}

func TestWeights(t *testing.T) {
	for _, tc := range [][2]string{
		{"{name: web, port: 80, weight: 3}, {name: other, port: 80}",
			"{name: web, port: 80, weight: 240}, {name: web-canary, port: 8080, weight: 60}, {name: other, port: 80, weight: 100}"},
		{"{name: web, port: 80, weight: 1000000}, {name: other, weight: 0}",
			"{name: web, port: 80, weight: 800000}, {name: web-canary, port: 8080, weight: 200000}, {name: other, weight: 0}"},
		{"{name: web, port: 80, weight: 90}, {name: other, weight: 10}",
			"{name: web, port: 80, weight: 72}, {name: web-canary, port: 8080, weight: 18}, {name: other, weight: 10}"},
		{"{name: web, namespace: elsewhere}, {name: web, kind: Bucket}", "{name: web, namespace: elsewhere}, {name: web, kind: Bucket}"},
	} {
		r := route("web", "{backendRefs: ["+tc[0]+"]}")
		plan := planAt(v1alpha1.StageCanary, 20)
		plan.route = "web"
		other := route("other", "{backendRefs: [{name: web, port: 80}]}")
		moved := route("web", "{backendRefs: [{name: web, port: 8080}]}")
		all := arranged(t, plan, []string{web("v1"), webService, r, other}, []string{web("v1"), service("web", "app: web", "ports: [{port: 8080}]"), moved, other})
		wantFields(t, one(all["HTTPRoute/web"], "spec", "rules"), "backendRefs: ["+tc[1]+"]")
		wantFields(t, all["HTTPRoute/other"], other)
	}
}

func TestRefusals(t *testing.T) {
	for want, rest := range map[string][]string{
		"render no HTTPRoute":                          nil,
		"Service web-canary, whose name a canary need": {webRoute, service("web-canary", "a: b", "")},
		"would have 18 backends":                       {route("web", "{backendRefs: ["+strings.Repeat("{name: web},", 9)+"]}")},
	} {
		revision := func(tag string) []render.Component {
			return []render.Component{component(t, "web", append(rest, web(tag), webService)...)}
		}
		_, err := planAt(v1alpha1.StageCanary, 0).Arrange("a", revision("v1"), revision("v2"), nil)
		if _, ok := errors.AsType[*render.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoDependencyHoldsTheRouteBack(t *testing.T) {
	revision := func(tag string) []render.Component {
		db, middle, front := component(t, "db", workload("Deployment", "db", "app: db", image(tag))), component(t, "middle"), component(t, "web", web(tag), webService, webRoute)
		middle.DependsOn, front.DependsOn = []string{"db"}, []string{"middle"}
		return []render.Component{db, middle, front}
	}
	for stage, want := range map[v1alpha1.RolloutStage]string{
		v1alpha1.StageCanary:    "canary web[db] ",
		v1alpha1.StagePromoting: "middle[db] web[middle] ",
		v1alpha1.StageDraining:  "",
	} {
		out, err := planAt(stage, 0).Arrange("a", revision("v1"), revision("v2"), nil)
		got := ""
		for _, c := range out {
			if len(c.DependsOn) > 0 {
				got += fmt.Sprint(map[bool]string{true: "canary "}[c.Canary], c.Request.Name, c.DependsOn, " ")
			}
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", stage, got, err, want)
		}
	}
}

func TestAccepted(t *testing.T) {
	for parents, want := range map[string]bool{
		``: true,
		`{parentRef: {name: gw}, conditions: [{type: Accepted, status: "True"}, {type: ResolvedRefs, status: "False"}]}`:  false,
		`{parentRef: {name: gw, namespace: shop}, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}`: true,
		`{parentRef: {name: gw, namespace: shop}, conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}`: false,
		`{parentRef: {name: gw}, conditions: [{type: Accepted, status: "False", observedGeneration: 2}]}`:                 false,
		`{parentRef: {name: former}, conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}`:              true,
	} {
		u := &unstructured.Unstructured{Object: parse(t, "metadata: {namespace: shop, generation: 2}, spec: {parentRefs: [{name: gw}]}, status: {parents: ["+parents+"]}")}
		if got := Unrouted(u, false) == ""; got != want {
			t.Errorf("%s: got %t", parents, got)
		}
	}
}
