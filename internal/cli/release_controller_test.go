package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler/sigapp"
	"github.com/trimtab-dev/trimtab/pkg/sharedmain"
)

// runSigApp runs the real controller until the test ends, and lets it adopt in the test's namespace.
func (c *tenancy) runSigApp() {
	ctx, stop := context.WithCancel(c.Context())
	done := make(chan error, 1)
	go func() {
		done <- sharedmain.Process{
			Name: "release-test", Namespace: c.namespace, Config: c.cluster.Config(), Log: io.Discard,
			Args: []string{"--leader-elect=false", "--probe-address=0", "--metrics-address=0", "--debug-address=0"},
		}.Run(ctx, sigapp.Controller(&sigapp.Options{AdoptNamespaces: []string{c.namespace}}))
	}()
	c.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			c.Errorf("the controller: %v", err)
		}
	})
}

func (c *tenancy) owners(obj *unstructured.Unstructured) []metav1.OwnerReference {
	c.Helper()
	live, err := c.resource(obj).Get(c.Context(), obj.GetName(), metav1.GetOptions{})
	c.must(err)
	if live.GetDeletionTimestamp() != nil {
		c.Fatalf("%s is being deleted", obj.GetName())
	}
	return live.GetOwnerReferences()
}

func (c *tenancy) awaitAdoption(obj *unstructured.Unstructured) {
	c.Helper()
	clustertest.Eventually(c, obj.GetName()+" to be adopted", func() error {
		if len(c.owners(obj)) == 0 {
			return errors.New("it has no owner")
		}
		return nil
	})
}

func TestReleaseWhileTheControllerIsAdopting(t *testing.T) {
	c := newTenancy(t)
	var members []*unstructured.Unstructured
	for i := range 150 {
		members = append(members, c.apply(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m%03d, labels: {app: shop}}", i)))
	}
	c.app("app.k8s.io", "shop", "spec: {addOwnerRef: true, selector: {matchLabels: {app: shop}}, componentKinds: [{group: v1, kind: ConfigMap}]}")
	c.runSigApp()
	c.awaitAdoption(members[0])
	c.mentions(c.run("release", "shop", "--controller-timeout=90s"), 0, "turned addOwnerRef off", "Safe to delete")
	for _, member := range members {
		if got := c.owners(member); len(got) > 0 {
			t.Errorf("%s is still owned by %v", member.GetName(), got)
		}
	}
	c.mentions(c.run("status", "shop", "--wait", "--timeout=90s"), 0, "Ready (150/150)", "and 50 more")
}

func TestCorpusReleaseKeepsTheVolumeClaim(t *testing.T) {
	if os.Getenv("TRIMTAB_CORPUS") == "" {
		t.Skip("set TRIMTAB_CORPUS to the folder that holds sig-apps/")
	}
	file, err := os.ReadFile(filepath.Join(os.Getenv("TRIMTAB_CORPUS"), "sig-apps", "069-kubeflow-pipelines.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	c := newTenancy(t)
	c.runSigApp()
	manifest := strings.Replace(string(file), "namespace: kubeflow\n", "namespace: "+c.namespace+"\n", 1)
	claim, app := c.apply(pendingClaim), c.apply(manifest)
	c.awaitAdoption(claim)
	c.mentions(c.run("release", app.GetName(), "--controller-timeout=90s"), 0, "Safe to delete")
	c.deleteWithDependents(app)
	if got := c.owners(claim); len(got) > 0 {
		t.Fatalf("the claim is still owned by %v", got)
	}

	// Without a release, the same steps lose the claim.
	c.apply(manifest)
	c.awaitAdoption(claim)
	c.must(c.resource(app).Delete(t.Context(), app.GetName(), metav1.DeleteOptions{}))
	c.awaitDeletion(claim, true)
}

// deleteWithDependents returns once the garbage collector has dealt with the object.
func (c *tenancy) deleteWithDependents(obj *unstructured.Unstructured) {
	c.Helper()
	c.must(c.resource(obj).Delete(c.Context(), obj.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
	c.awaitDeletion(obj, false)
}

func (c *tenancy) awaitDeletion(obj *unstructured.Unstructured, begunIsEnough bool) {
	c.Helper()
	clustertest.Eventually(c, obj.GetName()+" to be deleted", func() error {
		live, err := c.resource(obj).Get(c.Context(), obj.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && begunIsEnough && live.GetDeletionTimestamp() != nil {
			return nil
		}
		return errors.Join(errors.New("it is not known to be gone"), err)
	})
}
