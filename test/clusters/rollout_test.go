package clusters_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
)

// steer runs `trimtab rollout` on the ApplicationDeployment shop.
func (r *rig) steer(verb string, flags ...string) {
	r.Helper()
	kubeconfig := filepath.Join(r.TempDir(), "kubeconfig")
	r.check(os.WriteFile(kubeconfig, r.hub.Kubeconfig(), 0o600))
	var out strings.Builder
	args := append([]string{"rollout", verb, "shop", "--kubeconfig", kubeconfig, "-n", r.namespace}, flags...)
	if code := cli.Run(r.Context(), args, cli.Streams{Out: &out, Err: &out}); code != 0 {
		r.Fatalf("trimtab rollout %s exits with %d:\n%s", verb, code, &out)
	}
}

// httpRouteCRD is the Gateway API's own, from the module cache.
func httpRouteCRD(r *rig) []byte {
	download := exec.CommandContext(r.Context(), "go", "mod", "download", "-json", "sigs.k8s.io/gateway-api@v1.6.3")
	download.Dir = r.TempDir() // Outside the module, whose go.sum must not change.
	out, err := download.Output()
	if err != nil {
		r.Fatalf("go mod download: %v\n%s", err, out)
	}
	var module struct{ Dir string }
	r.check(json.Unmarshal(out, &module))
	crd, err := os.ReadFile(filepath.Join(module.Dir, "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml"))
	r.check(err)
	return crd
}

func governedBy(spec string) string {
	return `{apiVersion: trimtab.dev/v1alpha1, kind: ApplicationDeployment, metadata: {name: shop, namespace: $NS}, spec: {` + spec + `}}`
}

const (
	podImage     = "{.spec.template.spec.containers[0].image}"
	rolloutPhase = "{.status.phase} {.status.stable.revision}"
	backends     = "{range .spec.rules[*].backendRefs[*]}{.name}={.weight} {end}"
)

func TestBadRevisionStopsAtTheFirstWave(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const spec = "binding: prod, waves: [{size: 1}]"
	r.hub.apply(placementOf("all", "all: true"), governedBy(spec), boundShop("one", false), boundTo("all"))
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "Complete shop-v1")
	r.hub.ready("ApplicationBinding/prod")

	r.hub.apply(boundShop("bad", true))
	r.east.await("Deployment/prod-web", podImage+" {.status.updatedReplicas} {.status.unavailableReplicas}", "bad 1 1")
	r.hub.says("ApplicationDeployment/shop", "in wave 1 (east); cluster east is")
	r.hub.apply(governedBy(spec + ", progressDeadline: 1s"))
	r.hub.await("ApplicationDeployment/shop", rolloutPhase+" {.status.rollback.reason}", "RolledBack shop-v1 DeadlineExceeded")
	r.east.await("Deployment/prod-web", podImage, "one")
	r.west.is("Deployment/prod-web", podImage+" {.metadata.generation}", "one 1")

	r.hub.apply(governedBy(spec))
	r.hub.await("ApplicationDeployment/shop", "{.status.observedGeneration}", "3")
	r.hub.apply(boundShop("two", false))
	r.steer("status", "--wait", "--timeout", "3m")
	r.east.is("Deployment/prod-web", podImage, "two")
	r.west.is("Deployment/prod-web", podImage, "two")
}

// routedRig has the HTTPRoute CRD in the hub, and the ServiceAccount deployer.
func routedRig(t *testing.T) *rig {
	r := newRig(t)
	routeCRD.Do(func() { r.check(r.hub.Apply(t.Context(), httpRouteCRD(r))) })
	r.hub.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: $NS}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer, namespace: $NS},
			rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, create, patch, delete]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer, namespace: $NS},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer, namespace: $NS}]}`)
	return r
}

var routeCRD sync.Once

func webShop(image, traits, more string) string {
	return fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, namespace: $NS}, spec: {serviceAccountName: deployer,
		components: [{name: web, type: webservice, properties: {image: %s, ports: [{port: 80, expose: true}]}, traits: [%s]}, %s]}}`, image, traits, more)
}

func TestRouteWeightsStep(t *testing.T) {
	t.Parallel()
	r := routedRig(t)
	shop := func(image string) string {
		return webShop(image, `{type: gateway, properties: {http: {/: 80}, parentRefs: [{name: gw}]}}`,
			`{name: data, type: k8s-objects, properties: {objects: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: of-`+image+`}}]}}`)
	}
	steps, replicas := governedBy("application: shop, traffic: {steps: [{weight: 20}, {weight: 50, hold: 1s}, {weight: 100}]}"), 1
	r.hub.apply(steps, shop("one"))
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "Complete shop-v1")
	r.hub.bind("data")
	shared := map[string]string{}
	for _, object := range []string{"PersistentVolumeClaim/data", "HTTPRoute/shop-web", "Service/shop-web", "Deployment/shop-web"} {
		shared[object] = r.hub.field(object, "{.metadata.uid}")
	}
	waitsAt := func(weight int) {
		t.Helper()
		r.hub.await("ApplicationDeployment/shop", "{.status.phase} {.status.weight}", fmt.Sprint("Waiting ", weight))
		r.hub.is("HTTPRoute/shop-web", backends, fmt.Sprintf("shop-web=%d shop-web-canary=%d ", 100-weight, weight))
		r.hub.is("Deployment/shop-web", podImage, "one")
		r.hub.is("Deployment/shop-web-canary", podImage+" {.status.readyReplicas}", fmt.Sprint("two ", replicas))
		r.hub.is("ConfigMap/of-one", "{.metadata.name}", "of-one")
		r.hub.lacks("PersistentVolumeClaim/data-canary")
	}

	r.hub.apply(shop("two"))
	waitsAt(20)
	pods, _ := r.hub.locate("Pod/")
	for service, want := range map[string]string{"shop-web": "one", "shop-web-canary": "two"} {
		var selector labels.Set
		r.check(json.Unmarshal([]byte(r.hub.field("Service/"+service, "{.spec.selector}")), &selector))
		selected, err := pods.List(t.Context(), metav1.ListOptions{LabelSelector: selector.String()})
		if r.check(err); len(selected.Items) != 1 {
			t.Fatalf("Service %s selects %d pods, want 1", service, len(selected.Items))
		}
		r.hub.is("Pod/"+selected.Items[0].GetName(), "{.spec.containers[0].image}", want)
	}
	r.steer("abort")
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "RolledBack shop-v1")
	r.hub.gone("Deployment/shop-web-canary", "Service/shop-web-canary", "ConfigMap/of-two")
	r.hub.is("HTTPRoute/shop-web", backends, "shop-web=1 ")

	// The verdict outlives the ApplicationDeployment.
	r.hub.remove("ApplicationDeployment/shop")
	r.hub.gone("ApplicationDeployment/shop")
	r.hub.says("Application/shop", "False RolledBack")
	r.hub.is("Deployment/shop-web", podImage, "one")
	r.hub.apply(steps)
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "RolledBack shop-v1")

	replicas = 3
	r.hub.patch("Deployment/shop-web", `{"spec": {"replicas": 3}}`)
	r.hub.await("Deployment/shop-web", "{.status.readyReplicas}", "3")
	r.steer("retry")
	waitsAt(20)
	r.steer("resume")
	waitsAt(100)
	r.steer("resume")
	r.steer("status", "--wait", "--timeout", "3m")
	r.hub.gone("Deployment/shop-web-canary", "Service/shop-web-canary", "ConfigMap/of-one")
	r.hub.is("HTTPRoute/shop-web", backends, "shop-web=1 ")
	r.hub.is("Deployment/shop-web", podImage, "two")
	for object, uid := range shared {
		r.hub.is(object, "{.metadata.uid}{.metadata.deletionTimestamp}", uid)
	}
}

func TestExistingRouteIsSteeredAndPutBack(t *testing.T) {
	t.Parallel()
	r := routedRig(t)
	r.hub.apply(governedBy("application: shop, traffic: {existingRoute: mine, steps: [{weight: 20}]}"), webShop("one", "", ""),
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: mine, namespace: $NS}, spec: {parentRefs: [{name: gw}], rules: [
			{backendRefs: [{name: shop-web, port: 80, weight: 90}, {name: legacy, port: 80, weight: 10}]},
			{matches: [{path: {value: /blog}}], backendRefs: [{name: blog, port: 80}]}]}}`)
	const whole = "{.metadata.uid} {.metadata.annotations} {.spec}"
	before := r.hub.field("HTTPRoute/mine", whole)
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "Complete shop-v1")
	const stepped = "shop-web=72 shop-web-canary=18 legacy=10 blog=1 "

	r.hub.apply(webShop("two", "", ""))
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "Waiting shop-v1")
	r.hub.is("HTTPRoute/mine", backends, stepped)
	r.steer("resume")
	r.steer("status", "--wait", "--timeout", "3m")
	r.hub.is("HTTPRoute/mine", whole, before)

	r.hub.apply(webShop("three", "", ""))
	r.hub.await("HTTPRoute/mine", backends, stepped)
	r.hub.remove("Application/shop", "ApplicationDeployment/shop")
	r.hub.gone("Application/shop", "ApplicationDeployment/shop")
	r.hub.is("HTTPRoute/mine", whole, before)
}

func TestChartTakesTrafficStepsOnATarget(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.check(r.west.Apply(t.Context(), httpRouteCRD(r)))
	// Each release has a definition of its own. The second adds a volume.
	release := func(name, claim string) string {
		chart := charttest.Web()
		chart.Files["templates/hook.yaml"] = `{{ range list "pre-upgrade" "post-upgrade" "pre-rollback" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }} } }, data: {image: {{ $.Values.image }} } }
{{ end }}`
		chart.Files["templates/more.yaml"] = claim + `
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: {{ .Release.Name }}},
 spec: {parentRefs: [{name: gw}], rules: [{backendRefs: [{name: {{ .Release.Name }}, port: 80}]}]}}`
		return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: $NS}, binaryData: {chart.tgz: %[2]s}}
---
{apiVersion: trimtab.dev/v1alpha1, kind: ComponentDefinition, metadata: {name: %[1]s, namespace: $NS},
			spec: {schematic: {helm: {configMap: {name: %[1]s}, version: 1.0.0}}}}`, name, base64.StdEncoding.EncodeToString(chart.Archive()))
	}
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	deploy := func(release, image string) {
		t.Helper()
		r.hub.apply(fmt.Sprintf(`{apiVersion: trimtab.dev/v1alpha1, kind: Application, metadata: {name: shop, namespace: $NS},
			spec: {bindingsOnly: true, components: [{name: web, type: %s, properties: {image: %s}}]}}`, release, image))
	}
	waitsWith := func(image string) {
		t.Helper()
		r.west.await("Deployment/prod-web-canary", podImage, image)
		r.hub.await("ApplicationDeployment/shop", "{.status.phase}", "Waiting")
		r.west.is("HTTPRoute/prod-web", backends, "prod-web=80 prod-web-canary=20 ")
		r.west.is("Deployment/prod-web", podImage, "one")
	}
	r.hub.apply(release("first", ""), release("second", claim), placementOf("west", onWest), boundTo("west"),
		governedBy("binding: prod, traffic: {steps: [{weight: 20}]}"))
	deploy("first", "one")
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "Complete shop-v1")

	deploy("second", "two")
	r.west.await("PersistentVolumeClaim/data", "{.metadata.name}", "data")
	r.west.bind("data")
	const alive = uid + "{.metadata.deletionTimestamp}"
	volume := r.west.field("PersistentVolumeClaim/data", alive)
	waitsWith("two")

	// An abort needs no chart of the candidate's, and takes no volume along.
	r.hub.remove("ConfigMap/second")
	r.hub.says("ComponentDefinition/second", "does not exist")
	secrets, _ := r.hub.locate("Secret/")
	r.check(secrets.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "charts.trimtab.dev/definition"}))
	r.hub.says("ApplicationDeployment/shop", "cluster west is Failed")
	r.steer("abort")
	r.hub.await("ApplicationDeployment/shop", rolloutPhase, "RolledBack shop-v1")
	r.west.gone("Deployment/prod-web-canary", "Service/prod-web-canary")
	r.west.is("ConfigMap/pre-rollback", "{.data.image}", "one")
	r.west.is("HTTPRoute/prod-web", backends, "prod-web=1 ")
	r.west.is("PersistentVolumeClaim/data", alive, volume)

	r.hub.apply(release("second", claim))
	deploy("second", "three")
	waitsWith("three")
	r.west.is("ConfigMap/pre-upgrade", "{.data.image}", "three")
	r.west.lacks("ConfigMap/post-upgrade")
	hook := r.west.field("ConfigMap/pre-upgrade", uid)
	r.steer("resume")
	r.steer("status", "--wait", "--timeout", "3m")
	r.west.is("Deployment/prod-web", podImage, "three")
	r.west.is("ConfigMap/pre-upgrade", uid, hook)
	r.west.is("ConfigMap/post-upgrade", "{.data.image}", "three")
	r.west.is("PersistentVolumeClaim/data", alive, volume)
}

// bind stands in for a provisioner.
func (s *site) bind(claim string) {
	s.rig.Helper()
	claims, _ := s.locate("PersistentVolumeClaim/")
	_, err := claims.Patch(s.rig.Context(), claim, types.MergePatchType, []byte(`{"status": {"phase": "Bound"}}`), metav1.PatchOptions{}, "status")
	s.rig.check(err)
}
