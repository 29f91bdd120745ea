package clustertest_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func Example() {
	// The body of a test, in a package whose TestMain calls clustertest.Main.
	_ = func(t *testing.T) {
		cluster := clustertest.Shared(t, localcluster.Options{NoControllers: true})
		namespace := clustertest.Namespace(t, cluster)
		core := corev1client.NewForConfigOrDie(cluster.Config())
		clustertest.Eventually(t, "the controller's ConfigMap", func() error {
			_, err := core.ConfigMaps(namespace).Get(t.Context(), "settings", metav1.GetOptions{})
			return err
		})
	}
}
