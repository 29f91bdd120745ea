package main

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func TestNative(t *testing.T) {
	cluster := clustertest.Shared(t, localcluster.Options{NoControllers: true})
	start(t, cluster) // Runs a sharedmain.Process with cluster.Config() until the test ends.

	accounts := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ServiceAccounts(clustertest.Namespace(t, cluster))
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "empty", Labels: map[string]string{countLabel: ""}}}
	if _, err := accounts.Create(t.Context(), account, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	clustertest.Eventually(t, "a count of zero", func() error {
		got, err := accounts.Get(t.Context(), account.Name, metav1.GetOptions{})
		if err == nil && got.Annotations[entriesAnnotation] != "0" {
			return fmt.Errorf("its annotations are %v", got.Annotations)
		}
		return err
	})
}
