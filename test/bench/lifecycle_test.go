package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	v1 "github.com/trimtab-dev/trimtab/test/bench/internal/apis/bench/v1"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

// BenchmarkLifecycle follows 1,000 Sites: they are created, their Deployments roll out in five status updates, every
// spec changes, the contender restarts, and they are deleted, with the garbage collector taking their children.
func BenchmarkLifecycle(b *testing.B) {
	sites := *owners
	each(b, withFloors, func(b *testing.B, c contender) {
		on := newClusterWith(b, localcluster.Options{NoWorkloads: true})
		first := c.start(b, on, probe.Sites)
		idle := first.settle(0)
		serverIdle, began := on.serverCPU(b), time.Now()

		on.createSites(b, sites)
		on.awaitSites(b, sites, func(s *v1.Site) bool { return meta.IsStatusConditionTrue(s.Status.Conditions, site.Ready) }, func() {
			for _, pods := range rollout {
				on.report(b, sites, pods)
			}
		})
		on.awaitSites(b, sites, func(s *v1.Site) bool { return s.Status.ObservedGeneration == 2 }, func() {
			forEach(b, sites, func(ctx context.Context, name string) error {
				_, err := on.sites.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"image":"example.com/web:1.28"}}`), metav1.PatchOptions{})
				return err
			})
		})
		before := first.settle(sites)
		first.stop()

		second := c.start(b, on, probe.Sites)
		second.settle(sites)
		forEach(b, sites, func(ctx context.Context, name string) error {
			return on.sites.Delete(ctx, name, metav1.DeleteOptions{})
		})
		on.awaitNoChildren(b)
		b.ReportMetric(float64(time.Since(began)), "ns/op")

		after := second.settle(sites)
		b.ReportMetric(float64(before.CPU-idle.CPU+after.CPU), "cpu-ns/op")
		b.ReportMetric(float64(on.serverCPU(b)-serverIdle), "server-cpu-ns/op")
		b.ReportMetric(float64(before.Requests-idle.Requests+after.Requests), "requests")
		b.ReportMetric(float64(before.Conflicts-idle.Conflicts+after.Conflicts), "conflicts")
		b.ReportMetric(float64(before.Reconciles-idle.Reconciles+after.Reconciles), "reconciles")
	})
}

func (c *cluster) awaitNoChildren(t testing.TB) {
	t.Helper()
	ctx, one := t.Context(), metav1.ListOptions{Limit: 1, FieldSelector: "metadata.name!=kubernetes"}
	clustertest.Eventually(t, "the children to go", func() error {
		deployments, deploymentsErr := c.client.AppsV1().Deployments(probe.Namespace).List(ctx, one)
		services, servicesErr := c.client.CoreV1().Services(probe.Namespace).List(ctx, one)
		configMaps, configMapsErr := c.client.CoreV1().ConfigMaps(probe.Namespace).List(ctx, one)
		if err := errors.Join(deploymentsErr, servicesErr, configMapsErr); err != nil {
			return err
		}
		if left := len(deployments.Items) + len(services.Items) + len(configMaps.Items); left > 0 {
			return fmt.Errorf("%d kinds have some left", left)
		}
		return nil
	})
}
