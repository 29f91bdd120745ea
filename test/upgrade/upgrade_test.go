package upgrade

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/internal/cli"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/internal/process/stack"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

const uid = "{.metadata.uid}"

var (
	elsewhere = admin.ConfigMap("name: elsewhere, namespace: shop-data")
	reader    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'shop:reader'}}"
	kept      = []string{claim("data"), claim("spare"), elsewhere, reader}

	probes = []string{"configmaps shop/shop-probe", "configmaps shop-production/production-probe", "configmaps shop/staging-probe"}
	// remoteProbes are in the Target's cluster.
	remoteProbes = []string{"configmaps default/abroad-probe", "configmaps default/greeting"}
)

func TestUpgrade(t *testing.T) {
	if testing.Short() {
		t.Skip("needs real control planes")
	}
	old := buildRelease(t)
	s, err := stack.Start(t.Context(), "", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	hub := admin.Connect(t, s)
	t.Cleanup(func() {
		if t.Failed() && len(s.Programs) > 0 {
			log, _ := os.ReadFile(s.Programs[0].LogPath)
			t.Logf("the controller's log:\n%s", log)
		}
		hub.Must(s.Stop())
	})
	old.install(hub)
	hub.Apply(admin.RouteCRD)
	stop := old.start(hub)
	hub.Must(s.AddTargets(t.Context(), 1))
	remote := admin.Connect(t, s.Targets[0].Stack)
	fill(hub, remote)
	stop()

	before, remoteBefore := workloads(hub), workloads(remote)
	jobs, remoteJobs := watchNewJobs(hub), watchNewJobs(remote)
	revisions := revisionData(hub, "controllerrevisions")
	damage(hub, probes)
	damage(remote, remoteProbes)
	hub.Apply(shopWith(kept...))
	delete(before, "configmaps shop-data/dropped")

	hub.Must(s.Install(t.Context()))
	hub.Must(s.Run(t.Context(), bundle.Controller(), bundle.Webhook()))
	awaitRepair(hub, probes)
	awaitRepair(remote, remoteProbes)
	hub.Ready(shop, api, production, staging, abroad, greeting, archive)
	t.Log("What left the spec between the two controllers is pruned.")
	hub.Await("configmaps shop-data/dropped", uid, "absent")

	t.Log("Nothing else is replaced or restarted, not even what gets a label for its dependencies.")
	hub.Await("deployments shop/shop-chart", `{.metadata.labels.depends-on\.trimtab\.dev/shop-migrate}`, "true")
	hub.Await("jobs shop/shop-check", `{.metadata.labels.depends-on\.trimtab\.dev/shop-web}`, "true")
	unchanged(hub, before)
	unchanged(remote, remoteBefore)
	hub.Is(rollout, "{.status.phase}", "Waiting")

	t.Log("Pins and history are as they were.")
	hub.Is("deployments shop-production/production-web", image, "api:1")
	hub.Is("deployments shop/staging-web", image, "api:2")
	hub.Is("configmaps shop/shop-pinned", "{.data.text}", "first")
	if diff := cmp.Diff(revisions, revisionData(hub, "storedrevisions")); diff != "" {
		t.Errorf("the revisions' data (-before +after):\n%s", diff)
	}
	hub.Await("controllerrevisions shop/api-v1", uid, "absent")
	hub.Is("storedrevisions shop/api-v3", uid, "absent")
	if history := trimtab(hub, "history", "api"); !strings.Contains(history, "api-v1") || !strings.Contains(history, "web: image") {
		t.Errorf("the history lacks a revision:\n%s", history)
	}
	trimtab(hub, "promote", "--from", "staging", "--to", "production")
	hub.Await("deployments shop-production/production-web", image, "api:2")
	trimtab(hub, "rollback", "api", "--to", "api-v1")
	hub.Await("deployments shop/staging-web", image, "api:1")
	hub.Ready(production, staging)
	hub.Is("deployments shop-production/production-web", image, "api:2")

	t.Log("The rollout goes on from where it was.")
	trimtab(hub, "rollout", "resume", "rolling")
	hub.Await(rollout, "{.status.phase}", "Complete")
	hub.Is("deployments shop/rolling-web", image, "rolling:2")

	t.Log("What the release made is pruned, in any namespace and cluster.")
	hub.Apply(shopWith(claim("data")), farWith(claim("far")))
	hub.Await("configmaps shop-data/elsewhere", uid, "absent")
	hub.Await("clusterroles shop:reader", uid, "absent")
	remote.Await("configmaps default/far", uid, "absent")
	hub.Ready(shop, abroad)

	t.Log("It goes with its owner.")
	for _, owner := range []string{shop, production, abroad, greeting} {
		hub.Remove(owner)
		hub.Await(owner, uid, "absent")
	}
	hub.Await("deployments shop/shop-web", uid, "absent")
	hub.Is("deployments shop-production/production-web", uid, "absent")
	remote.Is("deployments default/abroad-web", uid, "absent")
	remote.Is("configmaps default/greeting", uid, "absent")

	t.Log("Claims stay, whether they left the spec or lost their owner.")
	hub.Is("persistentvolumeclaims shop/data", "{.metadata.ownerReferences}", "")
	unchanged(hub, only(before, "configmaps shop/protected", "persistentvolumeclaims shop/data", "persistentvolumeclaims shop/spare"))
	unchanged(remote, only(remoteBefore, "persistentvolumeclaims default/far"))

	if created := slices.Concat(jobs(), remoteJobs()); len(created) > 0 {
		t.Errorf("these Jobs ran again: %v", created)
	}
}

// fill has the release's controller make one of everything that it stores.
func fill(hub, remote admin.Client) {
	hub.Apply(slices.Concat(chart(), []string{
		admin.Namespace("shop"), admin.Namespace("shop-data"), admin.Namespace("shop-production"), deployer,
		shopWith(append([]string{admin.ConfigMap("name: dropped, namespace: shop-data")}, kept...)...),
		apiAt("api:1"), note("first"),
		admin.Trimtab("ApplicationBinding", "shop/production", "application: api, revision: api-v1, namespace: shop-production"),
		admin.Trimtab("ApplicationBinding", "shop/staging", "application: api"),
		admin.Trimtab("ApplicationDeployment", "shop/rolling", "application: rolling, traffic: {steps: [{weight: 20}]}"), rollingAt("rolling:1"),
		farWith(claim("far"), admin.ConfigMap("name: far")),
		admin.Trimtab("ApplicationBinding", "default/abroad", "application: far, placement: far"),
		admin.Trimtab("Placement", "default/far", "resourceSelector: {matchLabels: {group: far}}"),
		remoteResource("greeting", "{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}, data: {state: repaired}}"),
		remoteResource("archive", claim("archive")),
	})...)
	hub.Ready(shop, production, staging, rolling, abroad, greeting, archive)
	hub.Await(rollout, "{.status.phase}", "Complete")
	hub.Await("jobs shop/seed", uid, "absent")
	remote.Is("jobs default/abroad-migrate", "{.status.succeeded}", "1")

	hub.Apply(apiAt("api:2"), rollingAt("rolling:2"), note("second"))
	hub.Await("componentdefinitions shop/note", "{.status.latestVersion}", "v2")
	hub.Await("deployments shop/staging-web", image, "api:2")
	hub.Await("deployments shop/staging-web", "{.status.observedGeneration} {.status.replicas} {.status.updatedReplicas}",
		hub.Read("deployments shop/staging-web", "{.metadata.generation} 1 1"))
	hub.Await(rollout, "{.status.phase}", "Waiting")
	hub.Ready(shop, staging)
}

func damage(c admin.Client, probes []string) {
	for _, key := range probes {
		c.Patch(key, `{"data": {"state": "damaged"}}`)
	}
}

func awaitRepair(c admin.Client, probes []string) {
	c.Helper()
	for _, key := range probes {
		c.Await(key, "{.data.state}", "repaired")
	}
}

func revisionData(c admin.Client, resource string) []string {
	return []string{c.Read(resource+" shop/api-v1", "{.data}"), c.Read(resource+" shop/api-v2", "{.data}")}
}

// trimtab runs the command in the namespace shop, and returns what it prints.
func trimtab(c admin.Client, args ...string) string {
	c.Helper()
	kubeconfig, err := c.Stack.Publish()
	c.Must(err)
	var out strings.Builder
	if code := cli.Run(c.Context(), append(args, "-n", "shop", "--kubeconfig", kubeconfig), cli.Streams{Out: &out, Err: &out}); code != 0 {
		c.Fatalf("trimtab %v exits with %d: %s", args, code, &out)
	}
	return out.String()
}

// snapshot has each object's UID, and its pod template if it has one.
type snapshot map[string]string

func workloads(c admin.Client) snapshot {
	all := snapshot{}
	resources := []string{"deployments", "replicasets", "pods", "jobs", "cronjobs", "services", "configmaps", "secrets", "persistentvolumeclaims"}
	c.Each(resources, func(key string, obj *unstructured.Unstructured) {
		if namespace := obj.GetNamespace(); namespace == "default" || strings.HasPrefix(namespace, "shop") {
			template, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "template")
			all[key] = fmt.Sprint(obj.GetUID(), " ", template)
		}
	})
	return all
}

func only(all snapshot, keys ...string) snapshot {
	some := snapshot{}
	for _, key := range keys {
		some[key] = "not made by the release"
		if state, ok := all[key]; ok {
			some[key] = state
		}
	}
	return some
}

func unchanged(c admin.Client, before snapshot) {
	c.Helper()
	after := workloads(c)
	for key, want := range before {
		if diff := cmp.Diff(want, after[key]); diff != "" {
			c.Errorf("the UID and pod template of %s (-before +after):\n%s", key, diff)
		}
	}
}
