package builtin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/engine"
)

var renderer = engine.New()

// request takes a component and its traits, each as "TYPE PROPERTIES".
func request(t testing.TB, uses ...string) render.Request {
	t.Helper()
	all, kind := make([]render.Use, len(uses)), render.ComponentKind
	for i, use := range uses {
		name, text, _ := strings.Cut(use, " ")
		d, found := Lookup(kind, name)
		raw, err := yaml.YAMLToJSON([]byte(text))
		if err != nil || !found {
			t.Fatalf("%s: found is %t, error is %v", use, found, err)
		}
		all[i], kind = render.Use{Definition: d, Properties: raw}, render.TraitKind
	}
	return render.Request{Name: "web", Component: all[0], Traits: all[1:], Context: render.Context{
		Name: "shop-web", Namespace: "default", AppName: "shop", AppRevision: "shop-v1", AppRevisionNum: 1,
		Cluster: "local", ClusterVersion: "v1.36.3",
	}}
}

func mustRender(t testing.TB, r render.Request) []render.Object {
	t.Helper()
	objects, err := renderer.Render(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestLookup(t *testing.T) {
	for _, d := range All() {
		if err := renderer.Compile(t.Context(), d, nil); err != nil {
			t.Errorf("%s: %v", d.Name, err)
		}
	}
	if _, found := Lookup(render.ComponentKind, "scaler"); found {
		t.Error("a trait was found as a component")
	}
	first, _ := Lookup(render.TraitKind, "scaler")
	first.AppliesToWorkloads[0] = "changed"
	if second, _ := Lookup(render.TraitKind, "scaler"); second.AppliesToWorkloads[0] == "changed" {
		t.Error("a caller changed a built-in for everyone")
	}
}

func TestObjects(t *testing.T) {
	t.Parallel()
	const (
		names   = `{range [*]}{.kind}/{.metadata.name} {end}`
		pod     = "[0].spec.template.spec"
		exposed = "webservice {image: i, ports: [{port: 80, expose: true}]}"
		cron    = `cron-task {image: i, schedule: "@daily"}`
		cronPod = "[0].spec.jobTemplate.spec.template"
		withEnv = "worker {image: i, env: [{name: Z, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: B, value: b}, {name: M, value: m}]}"
	)
	for name, row := range map[string]struct {
		uses        []string
		query, want string
	}{
		"KubeVela's names and selectors": {
			[]string{exposed}, names + "{[0].spec.selector.matchLabels} {[1].spec.selector} {" + pod + ".containers[*].name}",
			`Deployment/shop-web Service/shop-web {"app.oam.dev/component":"shop-web"} {"app.oam.dev/component":"shop-web"} shop-web`,
		},
		"no replicas without a scaler": {[]string{exposed}, "<{[0].spec.replicas}>", "<>"},
		"scaled to zero":               {[]string{exposed, "scaler {replicas: 0}"}, "{[0].spec.replicas}", "0"},
		"no Service unless exposed":    {[]string{"webservice {image: i, ports: [{port: 80}]}"}, names, "Deployment/shop-web "},
		"two ports lead to one": {
			[]string{"webservice {image: i, ports: [{port: 80, containerPort: 8080, expose: true}, {port: 8080, expose: true}]}"},
			"{" + pod + ".containers[0].ports[*].name} / {[1].spec.ports[*].name}", "port-8080 / port-80 port-8080",
		},
		"a limit above the request": {
			[]string{"worker {image: i, cpu: '1', memory: 1Gi, limit: {cpu: '2'}}"}, "{" + pod + ".containers[0].resources}",
			`{"limits":{"cpu":"2","memory":"1Gi"},"requests":{"cpu":"1","memory":"1Gi"}}`,
		},
		"a volume mounted twice": {
			[]string{"worker {image: i, volumeMounts: {pvc: [{name: a, mountPath: /a, claimName: c}, {name: a, mountPath: /b, claimName: c}]}}"},
			"{" + pod + ".volumes[*].name} {" + pod + ".containers[0].volumeMounts[*].mountPath}", "a /a /b",
		},
		"env keeps the order": {
			[]string{withEnv, "env {env: {Z: z, A: a}, unset: [M]}"}, "{" + pod + ".containers[0].env}",
			`[{"name":"Z","value":"z"},{"name":"B","value":"b"},{"name":"A","value":"a"}]`,
		},
		"env puts a variable after those that it names": {
			[]string{"worker {image: i}", "env {env: {A: '$(C)/$(B)', B: b, C: '$(D)', D: d, E: '$$(F) $(E) $(G)', F: f}}"}, "{" + pod + ".containers[0].env[*].name}", "B D C A E F",
		},
		"env moves the container's own only for what it sets": {
			[]string{"worker {image: i, env: [{name: A, value: '$(H)'}, {name: B, value: '$(A)'}, {name: C, value: '$(D)'}, {name: D}]}", "env {env: {H: h}}"},
			"{" + pod + ".containers[0].env[*].name}", "C D H A B",
		},
		"env keeps a cycle": {[]string{"worker {image: i}", "env {env: {A: '$(B)', B: '$(A)'}}"}, "{" + pod + ".containers[0].env[*].name}", "A B"},
		"a StatefulSet and its autoscaler": {
			[]string{"statefulset {image: i, ports: [{port: 80, expose: true}]}", "hpa {}"}, names + "{[2].spec.scaleTargetRef.kind}",
			"StatefulSet/shop-web Service/shop-web HorizontalPodAutoscaler/shop-web StatefulSet",
		},
		"storage has KubeVela's names": {
			[]string{withEnv, "storage {pvc: [{name: d, mountPath: /a}, {name: d, mountPath: /b}], secret: [{name: s, mountOnly: true, mountToEnv: {envName: M, secretKey: k}}]}"},
			names + "{" + pod + ".volumes[*].name} {" + pod + "..volumeMounts[*].mountPath} {" + pod + "..env[*].name} {[1].spec.resources.requests.storage}",
			"Deployment/shop-web PersistentVolumeClaim/d pvc-d /a /b M Z B 8Gi",
		},
		"a ServiceAccount for a CronJob": {
			[]string{cron, "service-account {name: a, privileges: [{verbs: [get], scope: cluster}]}"}, names + "{" + cronPod + ".spec.serviceAccountName}",
			"CronJob/shop-web ClusterRole/default:a ClusterRoleBinding/default:a a",
		},
		"the first rule says which fields are ignored": {
			[]string{exposed, "ignore-fields {rules: [{kinds: [Service], paths: [spec.ports, spec.type]}, {paths: [spec.replicas]}]}"},
			"{[*].metadata.annotations.*}<{[0].spec.template.metadata.annotations}>", "spec.replicas spec.ports,spec.type<>",
		},
		"env reaches a sidecar": {
			[]string{"worker {image: i}", "sidecar {name: s, image: i}", "env {env: {A: a}, containers: [{containerName: s, env: {B: b}}]}"},
			"{range " + pod + ".containers[*]}{.name}={.env[*].name} {end}", "shop-web=A s=B ",
		},
		"env with nothing to do": {[]string{withEnv, "env {}"}, "{" + pod + ".containers[0].env[*].name}", "Z B M"},
		"resource keeps what it does not set": {
			[]string{"worker {image: i, cpu: '1', memory: 1Gi}", "resource {cpu: '2'}"}, "{" + pod + ".containers[0].resources.limits}",
			`{"cpu":"2","memory":"1Gi"}`,
		},
		"traits reach a CronJob's pod": {
			[]string{cron, "env {env: {A: a}}", "resource {cpu: '2'}", "sidecar {name: s, image: i}", "labels {team: t}", "annotations {note: o}"},
			"{" + cronPod + ".spec.containers[*].name} {" + cronPod + "..env[*].name} {" + cronPod + "..limits.cpu} {" + cronPod + "..team} {" + cronPod + "..note}",
			"shop-web s A 2 t o",
		},
		"traits reach a raw object's first container": {
			[]string{"k8s-objects {objects: [{apiVersion: v1, kind: Pod, spec: {containers: [{name: a}, {name: b}]}}]}", "env {env: {A: a}}"},
			names + "{range [0].spec.containers[*]}{.name}={.env[*].name} {end}", "Pod/shop-web a=A b= ",
		},
		"null removes a label": {
			[]string{"worker {image: i, labels: {a: b, c: d}}", "labels {a: null, c: e}"}, "<{[0].spec.template.metadata.labels.a}> {[0].spec.template.metadata.labels.c}", "<> e",
		},
		"labels on an object with no pod": {
			[]string{"k8s-objects {objects: [{apiVersion: v1, kind: ConfigMap}]}", "labels {a: b}"}, "{[0].metadata.labels.a}<{[0].spec}>", "b<>",
		},
		"gateway makes its Service": {
			[]string{"worker {image: i}", "gateway {http: {/: 80, /a: 80}}"}, names + "{..ports[*].name}",
			"Deployment/shop-web Service/shop-web Ingress/shop-web port-80",
		},
		"gateway shares the component's Service": {
			[]string{exposed, "gateway {http: {/: 80, /a: 81}}"}, names + "{[1].spec.ports[*].name}",
			"Deployment/shop-web Service/shop-web Ingress/shop-web port-80 port-81",
		},
		"expose shares the component's Service": {
			[]string{exposed, "expose {type: NodePort, ports: [{port: 80, nodePort: 30080}], annotations: {a: b}}"},
			names + "{[1].spec.type} {[1].spec.ports[*].nodePort} {[1].metadata.annotations.a}", "Deployment/shop-web Service/shop-web NodePort 30080 b",
		},
		"gateway shares expose's Service": {
			[]string{"worker {image: i}", "expose {port: [80]}", "gateway {http: {/: 81}}"}, names + "{[1].spec.ports[*].port}",
			"Deployment/shop-web Service/shop-web Ingress/shop-web 80 81",
		},
		"two gateways": {
			[]string{exposed, "gateway {http: {/: 80}}", "gateway {name: b, http: {/: 80}}"}, names,
			"Deployment/shop-web Service/shop-web Ingress/shop-web Service/shop-web-b Ingress/shop-web-b ",
		},
		"an HTTPRoute": {
			[]string{exposed, "gateway {http: {/a: 80}, domain: example.com, parentRefs: [{name: edge}]}"}, "{[2].kind} {[2].spec}",
			`HTTPRoute {"hostnames":["example.com"],"parentRefs":[{"name":"edge"}],` +
				`"rules":[{"backendRefs":[{"name":"shop-web","port":80}],"matches":[{"path":{"type":"PathPrefix","value":"/a"}}]}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var objects []any
			for _, o := range mustRender(t, request(t, row.uses...)) {
				objects = append(objects, o.Manifest.Object)
			}
			query, got := jsonpath.New(name).AllowMissingKeys(true), &strings.Builder{}
			err := query.Parse(row.query)
			if err == nil {
				err = query.Execute(got, objects)
			}
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(row.want, got.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const worker = "worker {image: i}"
	for want, uses := range map[string][]string{
		"image":                    {"worker {}"},
		"replicas":                 {"worker {image: i, replicas: 2}"},
		"claimName":                {"worker {image: i, volumes: [{name: a, mountPath: /a, claimName: c}]}"},
		"objects is empty":         {"k8s-objects {objects: []}"},
		"scaler":                   {"task {image: i}", "scaler {}"},
		"matches no container":     {worker, "env {containerName: other, env: {A: a}}"},
		"changed twice":            {worker, "env {env: {A: a}, containers: [{env: {B: b}}]}"},
		"already has":              {worker, "sidecar {name: shop-web, image: i}"},
		"the workload's selector":  {worker, "labels {app.oam.dev/component: other}"},
		"selector, so it cannot":   {worker, "labels {app.oam.dev/component: null}"},
		"greater than max":         {worker, "hpa {min: 3, max: 2}"},
		"must be a whole number":   {worker, "hpa {cpu: {value: 500m}}"},
		"no port to expose":        {worker, "expose {}"},
		"http is empty":            {worker, "gateway {}"},
		"parentRefs is empty":      {worker, "gateway {http: {/: 80}, parentRefs: []}"},
		"secretName is for an Ing": {worker, "gateway {http: {/: 80}, parentRefs: [{name: g}], secretName: tls}"},
	} {
		if _, err := renderer.Render(t.Context(), request(t, uses...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want one with %q", uses, err, want)
		}
	}
}

func TestTaskIsHealthyOnceComplete(t *testing.T) {
	r := request(t, "task {image: i, count: 2}")
	for status, want := range map[string]render.Verdict{
		`{}`:                           {Healthy: new(false), Message: "Succeeded: 0/2"},
		`{startTime: t, succeeded: 1}`: {Healthy: new(false), Message: "Succeeded: 1/2"},
		`{succeeded: 2, conditions: [{type: Complete, status: "True"}]}`:           {Healthy: new(true), Message: "Succeeded: 2/2"},
		`{conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]}`: {Healthy: new(false), Message: "Job failed: DeadlineExceeded"},
	} {
		var seen unstructured.Unstructured
		if err := yaml.Unmarshal([]byte("{apiVersion: batch/v1, kind: Job, status: "+status+"}"), &seen); err != nil {
			t.Fatal(err)
		}
		live := mustRender(t, r)
		live[0].Manifest.Object["status"] = seen.Object["status"]
		got, err := renderer.Judge(t.Context(), r, live)
		if diff := cmp.Diff([]render.Verdict{want}, got); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", status, err, diff)
		}
	}
}

func BenchmarkWebservice(b *testing.B) {
	r := request(b, "webservice {image: i, ports: [{port: 80, expose: true}]}", "scaler {replicas: 2}")
	for b.Loop() {
		mustRender(b, r)
	}
}

func BenchmarkPorts(b *testing.B) {
	for _, n := range []int{10, 100, 1000} {
		ports := make([]string, n)
		for i := range ports {
			ports[i] = fmt.Sprintf("{port: %d, expose: true}", i+1)
		}
		r := request(b, "webservice {image: i, ports: ["+strings.Join(ports, ",")+"]}")
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				mustRender(b, r)
			}
		})
	}
}
