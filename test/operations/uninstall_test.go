package operations

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/internal/cli/uninstall"
	"github.com/trimtab-dev/trimtab/internal/process/bundle"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

var installationKinds = []string{
	"customresourcedefinitions", "clusterroles", "clusterrolebindings", "roles", "rolebindings", "serviceaccounts", "deployments", "services",
	"poddisruptionbudgets", "configmaps", "secrets", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
	"validatingadmissionpolicies", "validatingadmissionpolicybindings",
}

var leaseless = []string{"--controllers=remoteresource", "--leader-elect=false"}

const (
	deleteOwner = "DELETE /apis/trimtab.dev/"
	deleteCRD   = "DELETE /apis/apiextensions.k8s.io/"
)

func TestUninstallKeepsEveryWorkload(t *testing.T) {
	c := home(t)
	usedBy = nil
	c.Must(shared.AddTargets(t.Context(), 1))
	remote := connect(t, shared.Targets[0].Stack)
	c.furnish()
	c.Patch("configmaps trimtab-system/config-podmeta", `{"data": {"rules": "[{name: q, sources: [{label: q}], fill: [{label: kueue.x-k8s.io/queue-name}]}]"}}`)
	c.Await("mutatingwebhookconfigurations 0-trimtab-webhook.trimtab-system", "{.webhooks[*].failurePolicy}", "Ignore")
	versions := map[string]string{}
	for _, key := range c.neighbours() {
		versions[key] = c.Read(key, "{.metadata.resourceVersion}")
	}
	t.Chdir(t.TempDir())
	const saved = "trimtab-saved.yaml"
	flags := []string{"--yes", "--abandon-rollouts"}
	here, there, installed := c.workloads("httproutes", "storedrevisions", "applications.app.k8s.io"), remote.workloads(), c.census(installationKinds...)
	nothingIsLost := func(c cluster) {
		c.Helper()
		c.keeps(here, c.workloads("httproutes", "storedrevisions", "applications.app.k8s.io"))
		c.keeps(there, connect(c.T, remote.Stack).workloads())
	}

	var plan uninstall.Plan
	c.step("a dry run says what would go", func(c cluster) {
		c.Must(json.Unmarshal([]byte(c.leavesAlone(attempt{args: []string{"--dry-run", "--abandon-rollouts", "-o", "json"}}, 0,
			"shop/leaving is already being deleted", "its canaries and weights stay", "config-podmeta stays", "trimtab-view stays")), &plan))
		if _, err := os.Stat(saved); err == nil {
			c.Error("it wrote the file")
		}
		c.knowsEveryFinalizer(plan)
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
		var answered atomic.Bool
		c.leavesAlone(attempt{args: flags[1:], stdin: "y\n", asked: func() { answered.Store(true) }, refuse: func(r *http.Request) bool {
			return answered.Load() && r.URL.Path == "/api/v1/secrets"
		}}, 1, "forbidden to list", "nothing was changed")
	})
	c.step("refuses what it cannot search or change", func(c cluster) { refusals(c, flags) })
	c.step("refuses while a controller runs elsewhere", func(c cluster) {
		defer c.runOutsider("--controllers=trait-definition", "--lease-duration=4s")()
		c.Await("leases shop-data/trimtab-controller.trait-definition.00-of-01", "{.kind}", "Lease")
		c.leavesAlone(attempt{args: append([]string{"--timeout=1ms"}, flags...)}, 1, "trimtab-controller still runs on")
		c.leavesAlone(attempt{args: flags}, 1, "trimtab-controller still runs on", "Lease shop-data/")
	})
	c.keeps(installed, c.census(installationKinds...))
	nothingIsLost(c)

	c.step("waits for a process that has not stopped", func(c cluster) {
		const lease = "leases trimtab-system/draining"
		pod := c.controllerPod()
		c.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: ` + pod + `_1, leaseDurationSeconds: 3600},
			metadata: {namespace: trimtab-system, name: draining, labels: {trimtab.dev/component: trimtab-controller, trimtab.dev/lease: member}}}`)
		_, writes := c.uninstall(attempt{args: []string{"--abandon-rollouts", "--timeout=500ms"}, stdin: "y\n"}, 1, "save your objects in "+saved, "still runs on "+pod)
		if len(writes) != 2 {
			c.Errorf("it must delete only the two Deployments, and sent %q", writes)
		}
		// It is killed, and its Lease runs out.
		c.Patch(lease, `{"spec": {"leaseDurationSeconds": 1}}`)
		c.Await("deployments trimtab-system/trimtab-controller", "", "absent")
		c.Await("deployments trimtab-system/trimtab-webhook", "", "absent")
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
		c.uninstall(attempt{args: flags, interruptAt: "PATCH /apis/apps/", meanwhile: map[string]func(){
			"PUT /apis/apiextensions.k8s.io/v1/customresourcedefinitions/applications.": func() { c.Apply(admin.Trimtab("Application", "shop/late", "")) },
		}}, 1, "interrupted")
		nothingIsLost(c)
		c.awaitDeletion(applicationsCRD, "trimtab uninstall")
	})
	c.step("deletes no owner while a reference keeps coming back", func(c cluster) {
		reference := c.reference(shop)
		_, writes := c.uninstall(attempt{args: flags, refuse: func(r *http.Request) bool {
			if r.URL.Path == "/apis/trimtab.dev/v1alpha1/placements" {
				c.Apply(admin.ConfigMap("namespace: shop, name: by-hand, ownerReferences: [" + reference + "]"))
			}
			return false
		}}, 1, "something still ties objects to Trimtab's, such as ConfigMap shop/by-hand")
		if slices.ContainsFunc(writes, func(write string) bool { return strings.HasPrefix(write, deleteOwner) }) {
			c.Errorf("it sent %q", writes)
		}
	})
	c.step("notices a controller that holds no Lease", func(c cluster) {
		defer c.runOutsider(leaseless...)()
		_, writes := c.uninstall(attempt{args: flags, refuse: func(r *http.Request) bool {
			if r.URL.Path == "/apis/trimtab.dev/v1alpha1/remoteresources" {
				c.Await(greeting, `{.metadata.finalizers[?(@=="trimtab.dev/remoteresource")]}`, "trimtab.dev/remoteresource")
			}
			return false
		}}, 1, "finalizers back on RemoteResource.trimtab.dev default/greeting")
		if slices.ContainsFunc(writes, func(write string) bool { return strings.HasPrefix(write, deleteOwner) }) {
			c.Errorf("it sent %q", writes)
		}
	})
	c.step("gives a controller that comes back nothing to clean up", func(c cluster) {
		// Of the owners only one is deleted, and that is the last write.
		var deleted atomic.Bool
		c.uninstall(attempt{args: flags, refuse: func(r *http.Request) bool {
			deletes := changes(r) && strings.HasPrefix(r.Method+" "+r.URL.Path, deleteOwner)
			if deletes && strings.HasSuffix(r.URL.Path, "/greeting") {
				return deleted.Swap(true)
			}
			return deletes || deleted.Load() && changes(r)
		}}, 1, "Saved ")
		c.Await(greeting, `{.metadata.finalizers[?(@=="orphan")]}`, "absent", "")
		defer c.runOutsider(leaseless...)()
		c.Await(greeting, "", "absent")
		nothingIsLost(c)
	})
	c.step("is interrupted among the owners, while a reference appears", func(c cluster) {
		c.Patch(pinned, `{"metadata": {"finalizers": ["children.trimtab.dev/binding", "trimtab.dev/audit"]}}`)
		const far, inDefault = "applications.trimtab.dev default/far", deleteOwner + "v1alpha1/namespaces/default/"
		reference := c.reference(far)
		c.uninstall(attempt{args: flags, interruptAt: inDefault + "targets/", meanwhile: map[string]func(){inDefault + "applications/far": func() {
			c.Apply(admin.ConfigMap("namespace: default, name: late, ownerReferences: [" + reference + "]"))
			here["configmaps default/late"] = types.UID(c.Read("configmaps default/late", "{.metadata.uid}"))
			// The collector must know of the reference, as it would of any that did not come in the same instant.
			c.awaitCollector()
		}}}, 1, "interrupted")
		// No pass has seen that reference, so only the way in which its owner was deleted can keep the object.
		c.Await(far, "", "absent")
		c.awaitCollector()
		nothingIsLost(c)
	})
	c.step("leaves another's finalizer, and so the CRDs", func(c cluster) {
		c.uninstall(attempt{args: append([]string{"--timeout=500ms"}, flags...)}, 1, "shop/pinned is still held by the finalizers")
		c.Await(pinned, "{.metadata.finalizers[*]}", "trimtab.dev/audit")
		c.Is("customresourcedefinitions placements.trimtab.dev", "{.metadata.deletionTimestamp}", "")
		c.Patch(pinned, `{"metadata": {"finalizers": null}}`)
	})
	c.step("deletes no CRD that has been opened again", func(c cluster) {
		const crd = "customresourcedefinitions placements.trimtab.dev"
		c.uninstall(attempt{args: flags, refuse: func(r *http.Request) bool {
			if r.URL.Path == "/apis/trimtab.dev/v1alpha1/placements" {
				c.reopen(crd)
			}
			return false
		}}, 1, "placements.trimtab.dev has been applied again")
		c.Is(crd, "{.metadata.deletionTimestamp}", "")
	})
	c.step("is interrupted among the CRDs, and finishes", func(c cluster) {
		c.uninstall(attempt{args: flags, interruptAt: deleteCRD + "v1/customresourcedefinitions/traitdefinitions"}, 1, "interrupted")
		last := admin.Trimtab("TraitDefinition", "shop/last", `schematic: {cue: {template: "patch: {}"}}`)
		if err := c.Stack.Apply(c.Context(), []byte(last)); !strings.Contains(fmt.Sprint(err), "being uninstalled") {
			c.Errorf("creating an object that would go with its CRD gives %v", err)
		}
		c.uninstall(attempt{args: flags}, 0, "Trimtab is uninstalled")
		c.leavesAlone(attempt{args: flags}, 0, "Trimtab is not installed")
	})
	c.step("has left the workloads, and nothing of its own", func(c cluster) {
		c.awaitCollector()
		nothingIsLost(c)
		var chartSecrets []string
		for key := range c.census(append([]string{"leases", "pods"}, installationKinds...)...) {
			// A reinstall needs a chart's release for its passwords and hooks, and its archive for pins.
			if strings.HasPrefix(key, "secrets shop/trimtab.release.") || strings.HasPrefix(key, "secrets trimtab-system/trimtab.chart.") {
				chartSecrets = append(chartSecrets, key)
				continue
			}
			system := strings.HasSuffix(key, "/default") || strings.HasSuffix(key, "/kube-root-ca.crt")
			// Revisions outlast an uninstall, and so do the settings that the local stack makes.
			kept := key == "customresourcedefinitions storedrevisions.trimtab.dev" || key == "configmaps trimtab-system/config-applications"
			if strings.Contains(key, "trimtab") && versions[key] == "" && !system && !kept {
				c.Errorf("%s is left", key)
			}
		}
		if len(chartSecrets) != 2 {
			c.Errorf("the chart's Secrets that stay are %v, want its release and its archive", chartSecrets)
		}
		for key, version := range versions {
			c.Is(key, "{.metadata.resourceVersion}", version)
		}
		for key := range here {
			if got := c.Read(key, "{.metadata.ownerReferences} {.metadata.labels}"); strings.Contains(got, "trimtab.dev/v1") ||
				strings.Contains(got, "owner.trimtab.dev/") && versions[key] == "" {
				c.Errorf("%s is still tied: %s", key, got)
			}
		}
		c.hasOnlyItsInvitation("deployments shop/shop-web", "configmaps shop-data/elsewhere", "deployments shop-data/pinned-web")
		c.Is("configmaps shop/shared", ownerKinds, "ConfigMap")
		c.Is("configmaps shop-data/slow", "{.metadata.finalizers[*]}", "example.com/slow")
		c.Is(route, weights, "rolling-web=80 rolling-web-canary=20 ")
	})
	c.step("takes the workloads back after a reinstall", func(c cluster) {
		reinstall(c, remote.Stack, saved, plan)
		c.awaitCollector()
		nothingIsLost(c)
	})
	c.step("rescues what a deleted CRD has yet to take", func(c cluster) {
		c.Must(shared.Run(c.Context(), bundle.Webhook()))
		c.Must(shared.StandIn(c.Context()))
		c.Remove(guardBinding)
		c.awaitDeletion(applicationsCRD, "")
		c.Remove("customresourcedefinitions remoteresources.trimtab.dev")
		c.Await(greeting, "{.metadata.deletionGracePeriodSeconds}", "0")
		c.leavesAlone(attempt{args: flags}, 2, saved+": it exists")
		// The server looks at a CRD's objects again only after 5 s, which is not waited for.
		c.uninstall(attempt{args: append([]string{"--save=rescued.yaml"}, flags...), interruptAt: deleteCRD}, 1, "interrupted")
		if content, err := os.ReadFile("rescued.yaml"); err != nil || !strings.Contains(string(content), "kind: RemoteResource\n") {
			c.Errorf("the RemoteResource is not saved: %v\n%s", err, content)
		}
		c.keeps(there, connect(c.T, remote.Stack).workloads())
	})
}
