package localcluster_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// crd defines the kind Widget in a group that is the test's own.
func crd(plural string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: %[1]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`, plural)
}

func TestApplyServesAndCollectsNewKinds(t *testing.T) {
	f := sharedFixture(t)
	// The object precedes both its namespace and its definition.
	f.apply(`
{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, namespace: $NS-2}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-2}}
---` + crd("widgets"))
	err := f.Apply(t.Context(), []byte(strings.ReplaceAll(crd("clashes"), "$NS", f.ns)))
	wantError(t, err, "already in use")

	client, err := dynamic.NewForConfig(f.Config())
	must(t, err)
	resource := schema.GroupVersionResource{Group: f.ns + ".example.com", Version: "v1", Resource: "widgets"}
	f.ns += "-2"
	widgets := client.Resource(resource).Namespace(f.ns)
	owner, err := widgets.Get(t.Context(), "w", metav1.GetOptions{})
	must(t, err)
	f.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: child, namespace: $NS, ownerReferences: [{apiVersion: %s, kind: Widget, name: w, uid: %s}]}`,
		owner.GetAPIVersion(), owner.GetUID()))
	must(t, widgets.Delete(t.Context(), "w", metav1.DeleteOptions{}))
	f.await("api/v1", "configmaps/child", gone)
	if err := f.Err(); err != nil {
		t.Errorf("Err() = %v after a planned restart of the controllers", err)
	}
}

func TestApplyRefusesBadManifests(t *testing.T) {
	f := sharedFixture(t)
	good := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: good, namespace: %s}}", f.ns)
	wantError(t, f.Apply(t.Context(), good, []byte("a: [")), "manifest 2:1: invalid YAML")
	wantError(t, f.Apply(t.Context(), good, []byte("kind: Pod")), "manifest 2:1: not a Kubernetes object: apiVersion is missing")
	wantError(t, f.Apply(t.Context(), good, []byte("{apiVersion: v1, kind: Pod}")), "needs metadata.name")
	wantError(t, f.Apply(t.Context(), []byte("{apiVersion: v1, kind: Nope, metadata: {name: x}}"), good), "applying Nope x")
	if _, err := f.kube.CoreV1().ConfigMaps(f.ns).Get(t.Context(), "good", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, want nothing applied", err)
	}
}
