package release

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-dev/trimtab/internal/cli/scaffold"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/internal/render/charts/charttest"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

// builtEnv names the folder of the images, for the run that is isolated.
const builtEnv = "TRIMTAB_TEST_BUILT_IMAGES"

// TestImagesRunAsTheirDeploymentsSay has no kubelet or container runtime. It therefore shows nothing of ko's real base
// image, resource limits, the runtime's seccomp profile, preStop hooks, DNS, or a second replica.
func TestImagesRunAsTheirDeploymentsSay(t *testing.T) {
	built := os.Getenv(builtEnv)
	if built == "" {
		rerunIsolated(t, builtEnv+"="+buildImages(t))
		return
	}
	addPodIP(t)
	s, err := stack.Start(t.Context(), "", io.Discard)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	// They take turns, since they use the same ports.
	t.Run("bundled", func(t *testing.T) { runBundled(admin.Connect(t, s), built) })
	t.Run("scaffold", func(t *testing.T) { runScaffold(admin.Connect(t, s), built) })
}

func buildImages(t *testing.T) (dir string) {
	if testing.Short() {
		t.Skip("it builds images")
	}
	for _, tool := range []string{"ko", "bwrap"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("TRIMTAB_NEED_IMAGES") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%s is not on PATH; .ci/run installs it", tool)
		}
	}
	t.Parallel()
	// Other processes read these. Listing them makes go test drop its cached result when they change.
	for _, folder := range []string{".ko.yaml", "cmd", "config", "internal", "pkg"} {
		must(t, filepath.WalkDir(filepath.Join(checkout, folder), func(_ string, _ os.DirEntry, err error) error { return err }))
	}
	// ko makes the path a part of the images' names, which may have no capitals.
	dir, err := os.MkdirTemp("/tmp", "trimtab-images-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	base := serveBase(t)
	resolve(t, checkout, base, filepath.Join(dir, "bundled"))

	website, api := filepath.Join(dir, "website"), scaffold.API{Group: "web.example.com", Version: "v1", Kind: "Website"}
	must(t, scaffold.New(t.Context(), website, scaffold.Repository{
		Module: "example.com/website", API: api,
		Framework: func(context.Context) (scaffold.Framework, error) { return scaffold.Checkout(checkout) },
	}))
	_, _, err = scaffold.Add(t.Context(), website, scaffold.Addition{API: api, Webhook: true, NoGenerate: true})
	must(t, err)
	resolve(t, website, base, filepath.Join(dir, "scaffold"))

	// The isolated run could not install the control plane.
	must(t, clustertest.Start(t, localcluster.Options{NoControllers: true}).Stop())
	return dir
}

// awaitRefusal applies manifests until one is refused with a text: the API server calls a new webhook a moment later.
func awaitRefusal(c admin.Client, manifest func(attempt int) string, text string) {
	c.Helper()
	attempt := 0
	clustertest.Eventually(c.T, "a refusal with "+text, func() error {
		attempt++
		if err := c.Stack.Apply(c.Context(), []byte(manifest(attempt))); !strings.Contains(fmt.Sprint(err), text) {
			return fmt.Errorf("the error is %w", err)
		}
		return nil
	})
}

func runBundled(c admin.Client, built string) {
	c.Apply(read(c.T, filepath.Join(built, "bundled.yaml")))
	c.Patch("deployments trimtab-system/trimtab-webhook", `{"spec": {"replicas": 1}}`)
	c.Patch("configmaps trimtab-system/config-podmeta", `{"data": {"mode": "enforce"}}`)
	containers := []*container{runDeployment(c, stack.Namespace, "trimtab-controller"), runDeployment(c, stack.Namespace, "trimtab-webhook")}
	for _, r := range containers {
		r.awaitReady()
		if metrics := r.get(intstr.FromString("metrics"), "/metrics"); !strings.Contains(metrics, "trimtab_podmeta_policy_info") {
			c.Errorf("the metrics of %s are:\n%s", r.pod.Name, metrics)
		}
	}

	clustertest.Eventually(c.T, "the webhook to mutate a pod", func() error {
		pod, err := c.Kube.CoreV1().Pods("default").Create(c.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "driver-", Labels: map[string]string{"queue": "root.etl"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "busybox"}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && pod.Annotations["yunikorn.apache.org/queue"] != "root.etl" {
			err = fmt.Errorf("it has the annotations %v", pod.Annotations)
		}
		return err
	})
	c.Is("mutatingwebhookconfigurations trimtab-webhook.trimtab-system", "{.webhooks[*].clientConfig.service.name}", "trimtab-webhook")
	// This takes a render worker in the webhook's container, and the components below take one in the controller's.
	awaitRefusal(c, func(attempt int) string {
		return admin.Trimtab("TraitDefinition", fmt.Sprint("default/broken-", attempt), `schematic: {cue: {template: "patch: undeclared"}}`)
	}, "denied the request")

	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: default, name: deployer},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: default}]}`,
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: chart}, binaryData: {web.tgz: %s}}",
			base64.StdEncoding.EncodeToString(charttest.Web().Archive())),
		admin.Trimtab("ComponentDefinition", "default/chart", "schematic: {helm: {configMap: {name: chart}, version: 1.0.0}}"),
		admin.Trimtab("ComponentDefinition", "default/note", `schematic: {cue: {template: '
			output: {apiVersion: "v1", kind: "ConfigMap", data: text: parameter.text + "!"}, parameter: text: string'}}`),
		admin.Trimtab("Application", "default/shop", "components: [{name: chart, type: chart}, {name: note, type: note, properties: {text: hello}}]"))
	c.Ready("applications.trimtab.dev default/shop")
	c.Is("configmaps default/shop-note", "{.data.text}", "hello!")
	c.Is("deployments default/shop-chart", "{.metadata.ownerReferences[*].name}", "shop")

	for _, r := range containers {
		r.terminate()
	}
	// The pods' successors need not wait for a Lease to expire.
	leases, err := c.Kube.CoordinationV1().Leases(stack.Namespace).List(c.Context(), metav1.ListOptions{})
	c.Must(err)
	for _, lease := range leases.Items {
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
			c.Errorf("%s still holds the Lease %s", *holder, lease.Name)
		}
	}
}

func runScaffold(c admin.Client, built string) {
	c.Apply(read(c.T, filepath.Join(built, "scaffold.yaml")))
	r := runDeployment(c, "website-controller", "controller")
	r.awaitReady()
	const sample = "websites default/sample"
	example := read(c.T, filepath.Join(built, "website/examples/website.yaml"))
	clustertest.Eventually(c.T, "the webhook to set a default", func() error {
		if err := c.Stack.Apply(c.Context(), []byte(example)); err != nil {
			return err
		}
		if tier := c.Read(sample, "{.metadata.labels.tier}"); tier != "standard" {
			return fmt.Errorf("the tier is %q", tier)
		}
		return nil
	})
	c.Ready(sample)
	c.Is("deployments default/sample-website", "{.spec.template.spec.containers[*].image}", "nginx:1.27")
	r.terminate()
}
