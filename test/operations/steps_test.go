package operations

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/internal/cli/uninstall"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

func refusals(c cluster, flags []string) {
	forbid := func(method, suffix string) attempt {
		return attempt{args: flags, refuse: func(r *http.Request) bool { return r.Method == method && strings.HasSuffix(r.URL.Path, suffix) }}
	}
	c.leavesAlone(forbid(http.MethodGet, "/v1/secrets"), 1, "forbidden to list across the cluster: secrets")
	c.leavesAlone(forbid(http.MethodPatch, "/deployments/shop-web"), 1, "cannot release Deployment.apps shop/shop-web")
	c.leavesAlone(forbid(http.MethodDelete, "/targets.trimtab.dev"), 1, "cannot delete CustomResourceDefinition")
	c.leavesAlone(attempt{args: flags, refuse: func(r *http.Request) bool {
		return r.Method == http.MethodPut || r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/leases") ||
			r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/greeting")
	}}, 1, "cannot close CustomResourceDefinition", "cannot delete the Leases", "cannot remove the finalizers of RemoteResource")

	c.Apply(admin.ConfigMap("namespace: shop, name: going, finalizers: [example.com/slow]"))
	c.Apply(admin.ConfigMap("namespace: shop, name: hanging, ownerReferences: ["+c.reference(shop)+","+c.reference("configmaps shop/going")+"]"),
		strings.NewReplacer("gateway.networking.k8s.io", "trimtab.dev", "httproutes", "novelties", "HTTPRoute", "Novelty").Replace(admin.RouteCRD))
	c.Remove("configmaps shop/going")
	c.leavesAlone(attempt{args: flags}, 1, "cannot release ConfigMap shop/hanging: its other owners", "novelties.trimtab.dev is of another release")
	c.Remove("configmaps shop/hanging")
	c.Remove("customresourcedefinitions novelties.trimtab.dev")
	c.Await("customresourcedefinitions novelties.trimtab.dev", "", "absent")

	c.Must(os.WriteFile("mine.yaml", []byte("mine"), 0o600))
	c.leavesAlone(attempt{args: []string{"--yes", "--abandon-rollouts", "--save", "mine.yaml"}}, 2, "mine.yaml: it exists")

	c.Apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.broken.example},
		spec: {group: broken.example, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: shop, name: absent}}}`)
	discovers := func(want bool) {
		clustertest.Eventually(c.T, "discovery", func() error {
			if _, err := c.Kube.Discovery().ServerPreferredResources(); (err == nil) != want {
				return fmt.Errorf("its error is %w", err)
			}
			return nil
		})
	}
	discovers(false)
	c.leavesAlone(attempt{args: flags}, 1, "cannot discover the kinds of broken.example/v1", "--skip-group")
	c.leavesAlone(attempt{args: append([]string{"--dry-run", "--skip-group=broken.example"}, flags...)}, 0, "broken.example is not searched")
	c.Remove("apiservices v1.broken.example")
	discovers(true)
}

// controllerPod starts a pod of the shipped Deployment, in which nothing runs.
func (c cluster) controllerPod() string {
	const deployment = "deployments trimtab-system/trimtab-controller"
	c.Patch(deployment, `{"spec": {"replicas": 1}}`)
	c.Await(deployment, "{.status.replicas} {.status.readyReplicas}", "1 1")
	pods, err := c.Kube.CoreV1().Pods(stack.Namespace).List(c.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=controller"})
	c.Must(err)
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	return pods.Items[0].Name
}

// runOutsider runs a controller as a developer would, from a kubeconfig and with a system namespace of its own.
func (c cluster) runOutsider(args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	p := bundle.Controller()
	p.Config, p.Log = c.Stack.Config(), io.Discard
	p.Args = append([]string{"--system-namespace=shop-data", "--probe-address=0", "--metrics-address=0", "--debug-address=0"}, args...)
	done := make(chan error, 1)
	go func() { done <- p.Run(ctx, p.Definitions...) }()
	return func() {
		cancel()
		c.Must(<-done)
	}
}

// awaitCollector shows that the garbage collector runs, and has caught up.
func (c cluster) awaitCollector() {
	c.Apply(admin.ConfigMap("namespace: shop, name: parent"))
	c.Apply(admin.ConfigMap("namespace: shop, name: garbage, ownerReferences: [" + c.reference("configmaps shop/parent") + "]"))
	c.Remove("configmaps shop/parent")
	c.Await("configmaps shop/garbage", "", "absent")
}

func reinstall(c cluster, target *stack.Stack, saved string, plan uninstall.Plan) {
	content, err := os.ReadFile(saved)
	c.Must(err)
	documents, err := manifest.Parse(saved, content)
	c.Must(err)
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

	text := c.Read("configmaps shop/text", "{.data}")
	c.Must(shared.Install(c.Context()))
	c.Apply(string(content))
	// With its Target unready, the Placement can only know of it from its members.
	c.Patch("targets default/target-1", `{"spec": {"kubeconfigSecretRef": {"name": "absent"}}}`)
	c.Must(runPrograms(c.Context()))
	c.Ready(shop, inner, pinned)
	// The rollout was abandoned, so its candidate must not reach every pod at once.
	c.Await(governor, "{.status.phase}", "RolledBack")
	c.Await(rolling, "{.status.currentRevision} {.status.componentsReady}", "rolling-v1 3/3")
	c.Await(route, "{.spec.rules[*].backendRefs[*].name}", "rolling-web")
	c.Is(pinned, "{.status.currentRevision}", "api-v1")
	c.Is("configmaps shop/text", "{.data}", text)
	for _, key := range []string{"deployments shop/shop-web", "deployments shop/shop-chart", "jobs shop/shop-migrate", inner} {
		c.Is(key, "{.metadata.ownerReferences[*].uid}{.metadata.annotations.trimtab\\.dev/adopt}", c.Read(shop, "{.metadata.uid}"))
	}

	c.Await("placements default/far", "{.status.targets[*]}", "target-1")
	c.Patch("targets default/target-1", `{"spec": {"kubeconfigSecretRef": {"name": "target-1"}}}`)
	remote := connect(c.T, target)
	for _, delivery := range plan.Remote {
		for _, command := range delivery.Handover {
			remote.annotate(command)
		}
	}
	c.Ready(abroad, greeting)
}

// annotate does what "kubectl annotate --overwrite KINDS -n NAMESPACE -l SELECTOR KEY=VALUE" would.
func (c cluster) annotate(command string) {
	var kinds, namespace, selector, annotation string
	_, err := fmt.Sscanf(command, "kubectl annotate --overwrite %s -n %s -l %s %s", &kinds, &namespace, &selector, &annotation)
	c.Must(err)
	key, value, _ := strings.Cut(annotation, "=")
	for kind := range strings.SplitSeq(kinds, ",") {
		list, err := c.Resource(kind).Namespace(namespace).List(c.Context(), metav1.ListOptions{LabelSelector: selector})
		c.Must(err)
		for _, obj := range list.Items {
			c.Patch(kind+" "+namespace+"/"+obj.GetName(), fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
		}
	}
}

// knowsEveryFinalizer fails when the controllers set a finalizer that uninstall takes for another program's, or have a
// kind that furnish does not make.
func (c cluster) knowsEveryFinalizer(plan uninstall.Plan) {
	for _, warning := range plan.Warnings {
		if strings.Contains(warning, "finalizers") {
			c.Error(warning)
		}
	}
	kinds := map[string]bool{}
	for _, ref := range plan.Objects {
		kinds[ref.Kind] = true
	}
	crds := slices.DeleteFunc(slices.Clone(plan.Installation), func(ref dependents.Ref) bool { return ref.Kind != "CustomResourceDefinition" })
	if len(kinds) != len(crds) {
		c.Errorf("there are objects of the kinds %v, and the CRDs %v", kinds, crds)
	}
}

// hasOnlyItsInvitation fails when package children sets a mark that uninstall does not know.
func (c cluster) hasOnlyItsInvitation(keys ...string) {
	for _, key := range keys {
		obj, err := c.Get(key)
		c.Must(err)
		keys := slices.DeleteFunc(slices.Collect(maps.Keys(labels.Merge(obj.GetLabels(), obj.GetAnnotations()))), func(name string) bool {
			return !strings.Contains(name, "trimtab.dev/")
		})
		if diff := cmp.Diff([]string{children.AdoptAnnotation}, keys); diff != "" {
			c.Errorf("the labels and annotations of %s (-want +got):\n%s", key, diff)
		}
	}
}

// reopen takes the rule that refuses new objects off a CRD, as applying it again would.
func (c cluster) reopen(key string) {
	client, name := c.At(key)
	_, err := client.Patch(c.Context(), name, types.JSONPatchType,
		[]byte(`[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/x-kubernetes-validations", "value": []}]`), metav1.PatchOptions{})
	c.Must(err)
}
