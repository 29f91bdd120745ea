package bench

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/client/clientset/versioned"
	benchclient "github.com/trimtab-dev/trimtab/test/bench/internal/client/clientset/versioned/typed/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
)

// cluster is etcd and an API server, with nothing else to take the processor or to write to the objects.
type cluster struct {
	*localcluster.Cluster
	kubeconfig string
	client     kubernetes.Interface
	sites      benchclient.SiteInterface
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	c := &cluster{Cluster: clustertest.Start(t, localcluster.Options{NoControllers: true}), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	check(t, os.WriteFile(c.kubeconfig, c.Kubeconfig(), 0o600))
	crd, err := os.ReadFile("testdata/crd.yaml")
	check(t, err)
	check(t, c.Apply(t.Context(), crd, []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")))
	c.client, err = kubernetes.NewForConfig(c.Config())
	check(t, err)
	custom, err := versioned.NewForConfig(c.Config())
	check(t, err)
	c.sites = custom.BenchV1().Sites(probe.Namespace)
	return c
}

// forEach calls f with the first n names, eight at once.
func forEach(t testing.TB, n int, f func(ctx context.Context, name string) error) {
	t.Helper()
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return f(ctx, probe.Name(i)) })
	}
	check(t, group.Wait())
}

func (c *cluster) createConfigMaps(t testing.TB, n int) {
	forEach(t, n, func(ctx context.Context, name string) error {
		_, err := c.client.CoreV1().ConfigMaps(probe.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return err
	})
}

// createSites returns when each has a status, which every contender writes after the children.
func (c *cluster) createSites(t testing.TB, n int) {
	t.Helper()
	list, err := c.sites.List(t.Context(), metav1.ListOptions{})
	check(t, err)
	reported := make(chan error, 1)
	go func() {
		seen := map[string]bool{}
		_, err := watchtools.Until(t.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: c.sites.Watch}, func(e watch.Event) (bool, error) {
			if site, ok := e.Object.(*v1.Site); ok && site.Status.ObservedGeneration > 0 && len(site.Status.Conditions) > 0 {
				seen[site.Name] = true
			}
			return len(seen) == n, nil
		})
		reported <- err
	}()
	forEach(t, n, func(ctx context.Context, name string) error {
		_, err := c.sites.Create(ctx, &v1.Site{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1.SiteSpec{Image: "example.com/web:1.27", Page: "<h1>" + name + "</h1>", Replicas: 2},
		}, metav1.CreateOptions{})
		return err
	})
	check(t, <-reported)
}

// makeAvailable stands in for the Deployment controller.
func (c *cluster) makeAvailable(t testing.TB, n int) {
	deployments := c.client.AppsV1().Deployments(probe.Namespace)
	forEach(t, n, func(ctx context.Context, name string) error {
		d, err := deployments.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		all := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: all, UpdatedReplicas: all, ReadyReplicas: all, AvailableReplicas: all,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			},
		}
		_, err = deployments.UpdateStatus(ctx, d, metav1.UpdateOptions{})
		return err
	})
}
