package operations

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/bundle"
	"github.com/trimtab-dev/trimtab/internal/manifest"
	"github.com/trimtab-dev/trimtab/internal/stack"
	"github.com/trimtab-dev/trimtab/internal/uninstall"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

var installationKinds = []string{
	"customresourcedefinitions", "clusterroles", "clusterrolebindings", "roles", "rolebindings", "serviceaccounts", "deployments", "services",
	"poddisruptionbudgets", "configmaps", "secrets", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
}

const (
	deleteOwner = "DELETE /apis/trimtab.dev/"
	deleteCRD   = "DELETE /apis/apiextensions.k8s.io/"
)

func TestUninstallKeepsEveryWorkload(t *testing.T) {
	c := home(t)
	usedBy = nil
	c.must(shared.AddTargets(t.Context(), 1))
	remote := connect(t, shared.Targets[0].Stack)
	c.furnish()
	versions := map[string]string{}
	for _, key := range c.neighbours() {
		versions[key] = c.read(key, "{.metadata.resourceVersion}")
	}
	t.Chdir(t.TempDir())
	const saved = "trimtab-saved.yaml"
	flags := []string{"--yes", "--abandon-rollouts", "--save", saved}
	here, there, installed := c.workloads("httproutes", "applications.app.k8s.io"), remote.workloads(), c.census(installationKinds...)
	nothingIsLost := func(c cluster) {
		c.Helper()
		c.keeps(here, c.workloads("httproutes", "applications.app.k8s.io"))
		c.keeps(there, connect(c.T, remote.stack).workloads())
	}

	var plan uninstall.Plan
	c.step("a dry run says what would go", func(c cluster) {
		c.must(json.Unmarshal([]byte(c.leavesAlone(attempt{args: []string{"--dry-run", "--abandon-rollouts", "--save", saved, "-o", "json"}}, 0,
			"shop/leaving is already being deleted", "its canaries and weights stay", "config-podmeta stays", "trimtab-view stays")), &plan))
		if _, err := os.Stat(saved); err == nil {
			c.Error("it wrote the file")
		}
	})
	c.step("refuses in the middle of a rollout", func(c cluster) {
		text := c.leavesAlone(attempt{args: []string{"--yes"}}, 1, "trimtab rollout abort rolling -n shop")
		if c.Log(text); !strings.Contains(text, "of yours:\n  Application.trimtab.dev default/far\n") || !strings.Contains(text, "1 HTTPRoute\n") {
			c.Error("the plan does not name what goes, or count what stays")
		}
	})
	c.step("asks first", func(c cluster) {
		c.leavesAlone(attempt{args: flags[1:]}, 2, "give --yes")
		c.leavesAlone(attempt{args: flags[1:], stdin: "\n"}, 1, "cancelled")
	})
	c.step("refuses what it cannot search or change", func(c cluster) { refusals(c, flags) })
	c.step("refuses while a controller runs elsewhere", func(c cluster) {
		defer c.runOutsider()()
		c.leavesAlone(attempt{args: flags}, 1, "trimtab-controller still runs on", "Lease shop-data/")
	})
	c.keeps(installed, c.census(installationKinds...))
	nothingIsLost(c)

	c.step("waits for a process that has not stopped", func(c cluster) {
		const lease = "leases trimtab-system/draining"
		pod := c.controllerPod()
		c.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: ` + pod + `_1, leaseDurationSeconds: 3600},
			metadata: {namespace: trimtab-system, name: draining, labels: {trimtab.dev/component: trimtab-controller, trimtab.dev/lease: member}}}`)
		_, writes := c.uninstall(attempt{args: []string{"--abandon-rollouts", "--timeout=500ms"}, stdin: "y\n\n"}, 1, "still runs on "+pod, "and --save "+saved)
		if len(writes) != 2 {
			c.Errorf("it must delete only the two Deployments, and sent %q", writes)
		}
		// It is killed, and its Lease runs out.
		c.patch(lease, `{"spec": {"leaseDurationSeconds": 1}}`)
		c.await("deployments trimtab-system/trimtab-controller", "", "absent")
		c.await("deployments trimtab-system/trimtab-webhook", "", "absent")
		clustertest.Eventually(c.T, "the programs to stop", func() error {
			for key := range c.census("leases") {
				if strings.Contains(key, "/podmeta-") || strings.Contains(key, "/trimtab-controller.member") {
					return errors.New(key + " is still there")
				}
			}
			return nil
		})
	})
	c.step("is interrupted while it releases", func(c cluster) {
		c.uninstall(attempt{args: flags, interruptAt: "PATCH /apis/apps/"}, 1, "interrupted")
		nothingIsLost(c)
	})
	c.step("deletes no owner while a reference keeps coming back", func(c cluster) {
		reference := c.reference(shop)
		_, writes := c.uninstall(attempt{args: flags, refuse: func(r *http.Request) bool {
			if r.URL.Path == "/apis/trimtab.dev/v1alpha1/placements" {
				c.apply(configMap("namespace: shop, name: by-hand, ownerReferences: [" + reference + "]"))
			}
			return false
		}}, 1, "something still ties objects to Trimtab's, such as ConfigMap shop/by-hand")
		if slices.ContainsFunc(writes, func(write string) bool { return strings.HasPrefix(write, deleteOwner) }) {
			c.Errorf("it sent %q", writes)
		}
	})
	c.step("is interrupted among the owners, while more appear", func(c cluster) {
		c.patch(pinned, `{"metadata": {"finalizers": ["children.trimtab.dev/binding", "trimtab.dev/audit"]}}`)
		const far, inDefault = "applications.trimtab.dev default/far", deleteOwner + "v1alpha1/namespaces/default/"
		reference := c.reference(far)
		c.uninstall(attempt{args: flags, interruptAt: inDefault + "targets/", meanwhile: map[string]func(){inDefault + "applications/far": func() {
			c.apply(configMap("namespace: default, name: late, ownerReferences: ["+reference+"]"), trimtab("Application", "shop/late", ""))
			here["configmaps default/late"] = types.UID(c.read("configmaps default/late", "{.metadata.uid}"))
			// The collector must know of the reference, as it would of any that did not come in the same instant.
			c.awaitCollector()
		}}}, 1, "interrupted")
		// No pass has seen that reference, so only the way in which its owner was deleted can keep the object.
		c.await(far, "", "absent")
		c.awaitCollector()
		nothingIsLost(c)
	})
	c.step("leaves another's finalizer, and so the CRDs", func(c cluster) {
		c.uninstall(attempt{args: append([]string{"--timeout=500ms"}, flags...)}, 1, "shop/pinned is still held by the finalizers")
		c.await(pinned, "{.metadata.finalizers[*]}", "trimtab.dev/audit")
		c.is("customresourcedefinitions placements.trimtab.dev", "{.metadata.deletionTimestamp}", "")
		c.patch(pinned, `{"metadata": {"finalizers": null}}`)
	})
	c.step("is interrupted among the CRDs, and finishes", func(c cluster) {
		c.uninstall(attempt{args: flags, interruptAt: deleteCRD + "v1/customresourcedefinitions/traitdefinitions"}, 1, "interrupted")
		c.uninstall(attempt{args: flags}, 0, "Trimtab is uninstalled")
		c.leavesAlone(attempt{args: flags}, 0, "Trimtab is not installed")
	})
	c.step("has left the workloads, and nothing of its own", func(c cluster) {
		c.awaitCollector()
		nothingIsLost(c)
		for key := range c.census(append([]string{"leases", "pods"}, installationKinds...)...) {
			system := strings.HasSuffix(key, "/default") || strings.HasSuffix(key, "/kube-root-ca.crt")
			if strings.Contains(key, "trimtab") && versions[key] == "" && !system {
				c.Errorf("%s is left", key)
			}
		}
		for key, version := range versions {
			c.is(key, "{.metadata.resourceVersion}", version)
		}
		for key := range here {
			if got := c.read(key, "{.metadata.ownerReferences} {.metadata.labels}"); strings.Contains(got, "trimtab.dev/v1") ||
				strings.Contains(got, "owner.trimtab.dev/") && versions[key] == "" {
				c.Errorf("%s is still tied: %s", key, got)
			}
		}
		c.is("configmaps shop/shared", ownerKinds, "ConfigMap")
		c.is("configmaps shop-data/slow", "{.metadata.finalizers[*]}", "example.com/slow")
		c.is(route, weights, "rolling-web=80 rolling-web-canary=20 ")
	})
	c.step("takes the workloads back after a reinstall", func(c cluster) {
		reinstall(c, remote.stack, saved, plan)
		c.awaitCollector()
		// The rollout's candidate now goes everywhere, which replaces those pods.
		maps.DeleteFunc(here, func(key string, _ types.UID) bool { return strings.HasPrefix(key, "pods shop/rolling-") })
		nothingIsLost(c)
	})
}

func refusals(c cluster, flags []string) {
	forbid := func(method, suffix string) attempt {
		return attempt{args: flags, refuse: func(r *http.Request) bool { return r.Method == method && strings.HasSuffix(r.URL.Path, suffix) }}
	}
	c.leavesAlone(forbid(http.MethodGet, "/v1/secrets"), 1, "forbidden to list across the cluster: secrets")
	c.leavesAlone(forbid(http.MethodPatch, "/deployments/shop-web"), 1, "cannot release Deployment.apps shop/shop-web")
	c.leavesAlone(forbid(http.MethodDelete, "/targets.trimtab.dev"), 1, "cannot delete CustomResourceDefinition")

	c.apply(configMap("namespace: shop, name: going, finalizers: [example.com/slow]"))
	c.apply(configMap("namespace: shop, name: hanging, ownerReferences: ["+c.reference(shop)+","+c.reference("configmaps shop/going")+"]"),
		strings.NewReplacer("gateway.networking.k8s.io", "trimtab.dev", "httproutes", "novelties", "HTTPRoute", "Novelty").Replace(routeCRD))
	c.remove("configmaps shop/going")
	c.leavesAlone(attempt{args: flags}, 1, "cannot release ConfigMap shop/hanging: its other owners", "novelties.trimtab.dev is of another release")
	c.remove("configmaps shop/hanging")
	c.remove("customresourcedefinitions novelties.trimtab.dev")
	c.await("customresourcedefinitions novelties.trimtab.dev", "", "absent")

	c.must(os.WriteFile("mine.yaml", []byte("mine"), 0o600))
	c.leavesAlone(attempt{args: []string{"--yes", "--abandon-rollouts", "--save", "mine.yaml"}}, 2, "mine.yaml: it exists")

	c.apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.broken.example},
		spec: {group: broken.example, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: shop, name: absent}}}`)
	discovers := func(want bool) {
		clustertest.Eventually(c.T, "discovery", func() error {
			if _, err := c.kube.Discovery().ServerPreferredResources(); (err == nil) != want {
				return fmt.Errorf("its error is %w", err)
			}
			return nil
		})
	}
	discovers(false)
	c.leavesAlone(attempt{args: flags}, 1, "cannot discover the kinds of broken.example/v1")
	c.remove("apiservices v1.broken.example")
	discovers(true)
}

// controllerPod starts a pod of the shipped Deployment, in which nothing runs.
func (c cluster) controllerPod() string {
	const deployment = "deployments trimtab-system/trimtab-controller"
	c.patch(deployment, `{"spec": {"replicas": 1}}`)
	c.await(deployment, "{.status.replicas} {.status.readyReplicas}", "1 1")
	pods, err := c.kube.CoreV1().Pods(stack.Namespace).List(c.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=controller"})
	c.must(err)
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	return pods.Items[0].Name
}

// runOutsider runs a controller as a developer would, from a kubeconfig and with a system namespace of its own.
func (c cluster) runOutsider() (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	p := bundle.Controller()
	p.Config, p.Log = c.stack.Config(), io.Discard
	p.Args = []string{"--controllers=trait-definition", "--system-namespace=shop-data", "--lease-duration=4s", "--probe-address=0", "--metrics-address=0", "--debug-address=0"}
	done := make(chan error, 1)
	go func() { done <- p.Run(ctx, p.Definitions...) }()
	c.await("leases shop-data/trimtab-controller.trait-definition.00-of-01", "{.kind}", "Lease")
	return func() {
		cancel()
		c.must(<-done)
	}
}

// awaitCollector shows that the garbage collector runs, and has caught up.
func (c cluster) awaitCollector() {
	c.apply(configMap("namespace: shop, name: parent"))
	c.apply(configMap("namespace: shop, name: garbage, ownerReferences: [" + c.reference("configmaps shop/parent") + "]"))
	c.remove("configmaps shop/parent")
	c.await("configmaps shop/garbage", "", "absent")
}

func reinstall(c cluster, target *stack.Stack, saved string, plan uninstall.Plan) {
	content, err := os.ReadFile(saved)
	c.must(err)
	documents, err := manifest.Parse(saved, content)
	c.must(err)
	want, got := []string{"Application shop/late"}, []string(nil)
	for _, ref := range plan.Objects {
		if ref.Name != "leaving" {
			want = append(want, ref.Kind+" "+ref.Namespace+"/"+ref.Name)
		}
	}
	for _, d := range documents {
		got = append(got, d.Unstructured().GetKind()+" "+d.Unstructured().GetNamespace()+"/"+d.Unstructured().GetName())
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		c.Fatalf("the saved objects (-want +got):\n%s", diff)
	}

	text := c.read("configmaps shop/text", "{.data}")
	c.must(shared.Install(c.Context()))
	c.apply(string(content))
	// With its Target unready, the Placement can only know of it from its members.
	c.patch("targets default/target-1", `{"spec": {"kubeconfigSecretRef": {"name": "absent"}}}`)
	c.must(runPrograms(c.Context()))
	c.ready(shop, inner, pinned, rolling)
	c.is(pinned, "{.status.currentRevision}", "api-v1")
	c.is("configmaps shop/text", "{.data}", text)
	for _, key := range []string{"deployments shop/shop-web", "deployments shop/shop-chart", "jobs shop/shop-migrate", inner} {
		c.is(key, "{.metadata.ownerReferences[*].uid}{.metadata.annotations.trimtab\\.dev/adopt}", c.read(shop, "{.metadata.uid}"))
	}

	c.await("placements default/far", "{.status.targets[*]}", "target-1")
	c.patch("targets default/target-1", `{"spec": {"kubeconfigSecretRef": {"name": "target-1"}}}`)
	c.await(abroad, "{"+readyCondition+".reason}", "ObjectExists")
	remote := connect(c.T, target)
	for _, delivery := range plan.Remote {
		for _, command := range delivery.Handover {
			remote.annotate(command)
		}
	}
	c.ready(abroad, greeting)
}

// annotate does what "kubectl annotate --overwrite KINDS -n NAMESPACE -l SELECTOR KEY=VALUE" would.
func (c cluster) annotate(command string) {
	var kinds, namespace, selector, annotation string
	_, err := fmt.Sscanf(command, "kubectl annotate --overwrite %s -n %s -l %s %s", &kinds, &namespace, &selector, &annotation)
	c.must(err)
	key, value, _ := strings.Cut(annotation, "=")
	for kind := range strings.SplitSeq(kinds, ",") {
		list, err := c.resource(kind).Namespace(namespace).List(c.Context(), metav1.ListOptions{LabelSelector: selector})
		c.must(err)
		for _, obj := range list.Items {
			c.patch(kind+" "+namespace+"/"+obj.GetName(), fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
		}
	}
}
