package components

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	examples "github.com/trimtab-dev/trimtab/examples/demo"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
)

// sideBySide checks that each of two Applications has a Service that selects just its own pods, and that the second
// outlives the first.
func (r *rig) sideBySide(names [2]string, pods [2]int) {
	r.Helper()
	r.ready("app/"+names[0], "app/"+names[1])
	var services, deployments [2]string
	for i, name := range names {
		member := func(kind string) string {
			return r.await("app/"+name, `{.status.members[?(@.kind=="`+kind+`")].name}`, func(got string) bool { return got != "" })
		}
		services[i], deployments[i] = "service/"+member("Service"), "deployment/"+member("Deployment")
		service, err := r.kube.CoreV1().Services(r.ns).Get(r.Context(), member("Service"), metav1.GetOptions{})
		r.must(err)
		selected, err := r.kube.CoreV1().Pods(r.ns).List(r.Context(), metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
		r.must(err)
		if len(selected.Items) != pods[i] {
			r.Errorf("%s selects %d pods, want %d", services[i], len(selected.Items), pods[i])
		}
		for _, pod := range selected.Items {
			if owner := pod.Labels[render.LabelApplication]; owner != name {
				r.Errorf("%s selects a pod of %q", services[i], owner)
			}
		}
	}
	service, deployment := r.uid(services[1]), r.uid(deployments[1])
	r.remove("app/" + names[0])
	r.gone("app/"+names[0], services[0], deployments[0])
	r.survives(services[1], service)
	r.survives(deployments[1], deployment)
	r.ready("app/" + names[1])
}

func inNamespace(example []byte) string {
	return strings.ReplaceAll(string(example), "namespace: demo", "namespace: $NS")
}

func TestTwoApplicationsOfOneDefinition(t *testing.T) {
	r := newRig(t)
	r.apply(inNamespace(examples.Sites))
	r.sideBySide([2]string{"blog", "wiki"}, [2]int{2, 1})
}

func TestCorpusTwoConfigurationsOfOneComponent(t *testing.T) {
	corpus := os.Getenv("TRIMTAB_CORPUS")
	if corpus == "" {
		t.Skip("TRIMTAB_CORPUS is not set")
	}
	r := trusted(t)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(corpus, "oam", name))
		r.must(err)
		return string(data)
	}
	configuration := read("005-applicationconfiguration-example-appconfig.yaml")
	input := []string{read("006-component-example-component.yaml"), configuration, strings.ReplaceAll(configuration, "example-appconfig", "second")}
	for document := range strings.SplitSeq(r.command(strings.Join(input, "\n---\n"), "convert", "-f", "-"), "\n---\n") {
		var obj map[string]any
		r.must(yaml.Unmarshal([]byte(document), &obj))
		obj["metadata"].(map[string]any)["namespace"] = r.ns
		placed, err := yaml.Marshal(obj)
		r.must(err)
		r.apply(string(placed))
	}
	r.sideBySide([2]string{"example-appconfig", "second"}, [2]int{3, 3})
}

func TestStagingAndProduction(t *testing.T) {
	r := trusted(t)
	environments := strings.Replace(inNamespace(examples.Environments), "serviceAccountName: deployer", "", 1)
	const running = "{.status.readyReplicas} x {.spec.template.spec.containers[0].image}"
	r.apply(environments)
	r.ready("app/api", "binding/staging", "binding/production")
	r.absent("deployment/api-server")
	r.is("deployment/staging-server", running, "1 x api:1.0")
	r.is("deployment/production-server", running, "3 x api:1.0")
	r.command("", "promote", "--from", "staging", "--to", "production", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.ready("binding/production")

	r.apply(strings.Replace(environments, "api:1.0", "api:1.1", 1))
	r.is("binding/staging", "{.status.currentRevision}", "api-v2")
	r.ready("app/api", "binding/staging")
	r.is("deployment/staging-server", running, "1 x api:1.1")
	r.is("deployment/production-server", "{.metadata.generation}", "1")

	r.command("", "promote", "--from", "staging", "--to", "production", "-n", r.ns, "--kubeconfig", kubeconfig)
	r.await("binding/production", "{.spec.revision}", func(pin string) bool { return strings.HasPrefix(pin, "api-v2-") })
	r.is("binding/production", "{.status.currentRevision}", "api-v2")
	r.is("deployment/production-server", running, "3 x api:1.1")

	production := r.uid("deployment/production-server")
	r.remove("app/api")
	r.because("binding/staging", "ApplicationNotFound")
	r.remove("binding/staging")
	r.gone("app/api", "binding/staging", "deployment/staging-server")
	r.survives("deployment/production-server", production)
}

func TestAChartWithATrait(t *testing.T) {
	r := trusted(t)
	r.apply(
		trimtab("ComponentDefinition", "chart", fmt.Sprintf("schematic: {helm: {repository: %q, chart: web, version: 1.0.0}}", charttest.Serve(t, charttest.Web()))),
		application("shop", `{name: web, type: chart, properties: {image: "shop:2"}, traits: [{type: scaler, properties: {replicas: 2}}]}`),
	)
	r.ready("app/shop")
	r.is("deployment/shop-web", "{.status.readyReplicas} x {.spec.template.spec.containers[0].image}", "2 x shop:2")
	r.is("service/shop-web", "{.spec.selector.release}", "shop-web")
}

func TestARunawayTemplateFailsOnlyItsApplication(t *testing.T) {
	r := trusted(t)
	const template = `import "list"
parameter: size: int
_row: list.Range(0, parameter.size, 1)
output: {apiVersion: "v1", kind: "ConfigMap", data: cells: "\(len([for a in _row for b in _row for c in _row {a}]))"}`
	grid := func(name string, size int) string {
		return application(name, fmt.Sprintf("{name: grid, type: grid, properties: {size: %d}}", size))
	}
	r.apply(definition("grid", template), grid("greedy", 2))
	r.ready("app/greedy")
	r.apply(grid("greedy", 2000), application("modest", objects("a", configMap("name: modest"))))
	r.ready("app/modest")
	r.because("app/greedy", string(render.LimitExceeded))
	r.is("configmap/greedy-grid", "{.data.cells}", "8")
	r.remove("app/greedy")
	r.gone("app/greedy", "configmap/greedy-grid")
}
