package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	return newClusterWith(t, localcluster.Options{NoControllers: true})
}

func newClusterWith(t testing.TB, options localcluster.Options) *cluster {
	t.Helper()
	c := &cluster{Cluster: clustertest.Start(t, options), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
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

// awaitSites calls act, and returns when n Sites have been seen as wanted.
func (c *cluster) awaitSites(t testing.TB, n int, wanted func(*v1.Site) bool, act func()) {
	t.Helper()
	list, err := c.sites.List(t.Context(), metav1.ListOptions{Limit: 1})
	check(t, err)
	reported := make(chan error, 1)
	go func() {
		seen := map[string]bool{}
		_, err := watchtools.Until(t.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: c.sites.Watch}, func(e watch.Event) (bool, error) {
			if site, ok := e.Object.(*v1.Site); ok && wanted(site) {
				seen[site.Name] = true
			}
			return len(seen) == n, nil
		})
		reported <- err
	}()
	act()
	check(t, <-reported)
}

// hasStatus is true once the children exist, since every contender writes the status after them.
func hasStatus(site *v1.Site) bool {
	return site.Status.ObservedGeneration > 0 && len(site.Status.Conditions) > 0
}

func (c *cluster) createSite(ctx context.Context, name string, assets int32) error {
	_, err := c.sites.Create(ctx, &v1.Site{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.SiteSpec{Image: "example.com/web:1.27", Page: "<h1>" + name + "</h1>", Replicas: 2, Assets: assets},
	}, metav1.CreateOptions{})
	return err
}

// createSites returns when each has a status.
func (c *cluster) createSites(t testing.TB, n int) {
	t.Helper()
	c.awaitSites(t, n, hasStatus, func() {
		forEach(t, n, func(ctx context.Context, name string) error { return c.createSite(ctx, name, 0) })
	})
}

// progress is a Deployment's pods at one moment of its first rollout.
type progress struct{ created, ready, available int32 }

// rollout is what the Deployment controller reports of two replicas. Only the last is healthy.
var rollout = []progress{{0, 0, 0}, {2, 0, 0}, {2, 1, 0}, {2, 1, 1}, {2, 2, 2}}

// makeAvailable stands in for the Deployment controller.
func (c *cluster) makeAvailable(t testing.TB, n int) { c.report(t, n, rollout[len(rollout)-1]) }

// report writes the status of the first n Deployments.
func (c *cluster) report(t testing.TB, n int, pods progress) {
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"}
	progressing := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"}
	if pods == rollout[len(rollout)-1] {
		available.Status, available.Reason, progressing.Reason = corev1.ConditionTrue, "MinimumReplicasAvailable", "NewReplicaSetAvailable"
	}
	patch, err := json.Marshal(map[string]appsv1.DeploymentStatus{"status": {
		ObservedGeneration: 1, Replicas: pods.created, UpdatedReplicas: pods.created, ReadyReplicas: pods.ready, AvailableReplicas: pods.available,
		Conditions: []appsv1.DeploymentCondition{available, progressing},
	}})
	check(t, err)
	forEach(t, n, func(ctx context.Context, name string) error {
		_, err := c.client.AppsV1().Deployments(probe.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// serverCPU is what the API server has used since it started.
func (c *cluster) serverCPU(t testing.TB) time.Duration {
	t.Helper()
	metrics, err := c.client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	check(t, err)
	_, sample, _ := strings.Cut(string(metrics), "\nprocess_cpu_seconds_total ")
	var seconds float64
	_, err = fmt.Sscan(sample, &seconds)
	check(t, err)
	return time.Duration(seconds * float64(time.Second))
}
