package builtin

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func TestAPIServerAcceptsEveryUse(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Shared(t, localcluster.Options{NoControllers: true})
	config, namespace := cluster.Config(), clustertest.Namespace(t, cluster)
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range All() {
		for _, p := range uses(t, d) {
			for _, o := range mustRender(t, requestFor(t, d, p)) {
				kind := o.Manifest.GroupVersionKind()
				if kind.Kind == "HTTPRoute" { // Kubernetes itself does not serve it.
					continue
				}
				resource, _ := meta.UnsafeGuessKindToResource(kind)
				where := namespace
				if strings.HasPrefix(kind.Kind, "Cluster") {
					where = ""
				}
				_, err := client.Resource(resource).Namespace(where).Apply(t.Context(), o.Manifest.GetName(), o.Manifest,
					metav1.ApplyOptions{FieldManager: "test", DryRun: []string{metav1.DryRunAll}})
				if err != nil {
					t.Errorf("%s with %v: %v", d.Name, p, err)
				}
			}
		}
	}
}
