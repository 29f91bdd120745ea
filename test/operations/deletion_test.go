package operations

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/config"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
	"github.com/trimtab-dev/trimtab/test/internal/admin"
)

const (
	applicationsCRD = "customresourcedefinitions applications.trimtab.dev"
	guardPolicy     = "validatingadmissionpolicies trimtab-deletion-guard"
	guardBinding    = "validatingadmissionpolicybindings trimtab-deletion-guard"
)

// deleteManifests does what `kubectl delete -f` does with config/ or with release.yaml, which has the same objects in the
// same order. The namespace and every CRD must be refused, and nothing else.
func (c cluster) deleteManifests() {
	c.Helper()
	files, err := config.Required()
	c.Must(err)
	var want, refused []string
	for _, file := range files {
		documents, err := manifest.Parse(file.Name, file.Data)
		c.Must(err)
		for _, document := range documents {
			obj := document.Unstructured()
			if obj.GetKind() == "Namespace" || obj.GetKind() == "CustomResourceDefinition" {
				want = append(want, obj.GetName())
			}
			resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
			err := c.Resource(resource.GroupResource().String()).Namespace(obj.GetNamespace()).
				Delete(c.Context(), obj.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
			if strings.Contains(fmt.Sprint(err), "Run 'trimtab uninstall'") {
				refused = append(refused, obj.GetName())
			} else if !apierrors.IsNotFound(err) {
				c.Must(err)
			}
		}
	}
	if diff := cmp.Diff(want, refused); diff != "" {
		c.Fatalf("the deletions that are refused (-want +got):\n%s", diff)
	}
}

// awaitDeletion waits for a dry run to be refused with a message, or with "" to be allowed.
func (c cluster) awaitDeletion(key, refusal string) {
	c.Helper()
	client, name := c.At(key)
	clustertest.Eventually(c.T, fmt.Sprintf("deleting %s to give the error %q", key, refusal), func() error {
		err := client.Delete(c.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		case refusal != "" && err == nil:
			return errors.New("it is allowed")
		case refusal != "" && strings.Contains(err.Error(), refusal):
			return nil
		}
		return err
	})
}

func TestDeletingTheManifestsKeepsEveryWorkload(t *testing.T) {
	usedBy = nil
	c := home(t)
	usedBy = nil
	site := func(image string) string {
		return admin.Trimtab("Application", "shop/shop", "components: ["+admin.Webservice(image, "")+"]")
	}
	c.Apply(admin.Namespace("shop"), `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: shop, name: shop},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: default}]}`)

	c.step("is refused only while something owns workloads", func(c cluster) {
		for key, owner := range map[string]string{
			leaving:  admin.Trimtab("Application", "shop/leaving", ""),
			pinned:   admin.Trimtab("ApplicationBinding", "shop/pinned", "application: absent"),
			greeting: admin.Trimtab("RemoteResource", "default/greeting", "manifest: "+admin.ConfigMap("name: greeting")),
		} {
			c.Apply(owner)
			c.Await(guardBinding, "{.spec.validationActions[*]}", "Deny")
			c.Remove(key)
			c.Await(guardPolicy, "", "absent")
			c.Is(guardBinding, "", "absent")
		}
		c.awaitDeletion(applicationsCRD, "")
		c.awaitDeletion("namespaces trimtab-system", "")
	})
	c.step("protects the CRD of app.k8s.io until its Applications are released", func(c cluster) {
		const crd = "customresourcedefinitions applications.app.k8s.io"
		c.Apply(`{apiVersion: app.k8s.io/v1beta1, kind: Application, metadata: {namespace: shop, name: legacy}, spec: {addOwnerRef: true}}`)
		c.awaitDeletion(crd, "trimtab release")
		c.awaitDeletion(applicationsCRD, "")
		c.Patch("applications.app.k8s.io shop/legacy", `{"spec": {"addOwnerRef": false}}`)
		c.awaitDeletion(crd, "")
	})

	c.Apply(site("shop:1"))
	c.Ready(shop)
	c.awaitDeletion(applicationsCRD, "trimtab uninstall")
	c.awaitCollector()
	workloads := c.workloads()
	c.step("leaves other namespaces and CRDs alone", func(c cluster) {
		for _, key := range []string{"namespaces shop", "customresourcedefinitions applications.app.k8s.io"} {
			client, name := c.At(key)
			c.Must(client.Delete(c.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
		}
	})
	c.step("with the controller up, and again", func(c cluster) {
		c.deleteManifests()
		c.deleteManifests()
		c.awaitCollector()
		c.keeps(workloads, c.workloads())
	})
	c.step("is undone by applying them", func(c cluster) {
		c.Must(shared.Install(c.Context()))
		c.Must(runPrograms(c.Context()))
		c.Remove(guardBinding)
		c.Await(guardBinding, "{.spec.policyName}", "trimtab-deletion-guard")
		c.Apply(site("shop:2"))
		c.Await("deployments shop/shop-web", "{.spec.template.spec.containers[*].image}", "shop:2")
		c.Ready(shop)
	})
	c.step("with the controller going down, and then uninstall", func(c cluster) {
		c.awaitDeletion(applicationsCRD, "trimtab uninstall")
		c.deleteManifests()
		// Without their roles the processes cannot release their Leases, whose expiry is not waited for.
		c.Must(c.Kube.CoordinationV1().Leases("trimtab-system").DeleteCollection(c.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		c.uninstall(attempt{args: []string{"--yes", "--no-save"}}, 0, "Trimtab is uninstalled")
		c.awaitCollector()
		for _, key := range []string{"deployments shop/shop-web", "services shop/shop-web"} {
			c.Is(key, "{.metadata.uid}", string(workloads[key]))
		}
		for _, key := range []string{applicationsCRD, guardPolicy, guardBinding} {
			c.Is(key, "", "absent")
		}
	})
}
