package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/test/bench/internal/probe"
	"github.com/trimtab-dev/trimtab/test/bench/internal/site"
)

// ready starts a contender, and gives it n Sites whose Deployments are available.
func ready(t testing.TB, c contender, on *cluster, n int) *process {
	t.Helper()
	p := c.start(t, on, probe.Sites)
	on.createSites(t, n)
	on.makeAvailable(t, n)
	clustertest.Eventually(t, "every Site to be Ready", func() error {
		list, err := on.sites.List(t.Context(), metav1.ListOptions{})
		for i := 0; err == nil && i < len(list.Items); i++ {
			if s := list.Items[i]; !meta.IsStatusConditionTrue(s.Status.Conditions, site.Ready) {
				err = fmt.Errorf("%s has %+v", s.Name, s.Status)
			}
		}
		return err
	})
	p.settle(n)
	return p
}

// A contender that did less than the others would win for nothing.
func TestEveryContenderKeepsASite(t *testing.T) {
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("it runs before the benchmarks: make bench")
	}
	on := newCluster(t)
	name, ctx := probe.Name(0), t.Context()
	configMaps, services := on.client.CoreV1().ConfigMaps(probe.Namespace), on.client.CoreV1().Services(probe.Namespace)
	deployments := on.client.AppsV1().Deployments(probe.Namespace)
	for _, c := range frameworks {
		t.Run(c.name, func(t *testing.T) {
			p := ready(t, c, on, 1)
			_, err := on.sites.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"page":"new"}}`), metav1.PatchOptions{})
			check(t, err)
			_, err = deployments.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"replicas":9}}`), metav1.PatchOptions{})
			check(t, err)
			check(t, services.Delete(ctx, name, metav1.DeleteOptions{}))
			clustertest.Eventually(t, "the edit to arrive, and the drift to be repaired", func() error {
				if page, err := configMaps.Get(ctx, name, metav1.GetOptions{}); err != nil || page.Data["index.html"] != "new" {
					return fmt.Errorf("the ConfigMap has %v: %w", page.Data, err)
				}
				if d, err := deployments.Get(ctx, name, metav1.GetOptions{}); err != nil || *d.Spec.Replicas != 2 || metav1.GetControllerOf(d) == nil {
					return fmt.Errorf("the Deployment is %v: %w", d, err)
				}
				_, err := services.Get(ctx, name, metav1.GetOptions{})
				return err
			})
			p.stop()
			check(t, on.sites.Delete(ctx, name, metav1.DeleteOptions{}))
			check(t, configMaps.Delete(ctx, name, metav1.DeleteOptions{}))
			check(t, services.Delete(ctx, name, metav1.DeleteOptions{}))
			check(t, deployments.Delete(ctx, name, metav1.DeleteOptions{}))
		})
	}
}

// BenchmarkSettled is a whole reconcile of a Site whose three children are as they should be. It also reports what
// the contender writes and logs in ten idle seconds, and when it is restarted, beyond the lines of an empty start.
func BenchmarkSettled(b *testing.B) {
	const sites = 200
	each(b, frameworks, func(b *testing.B, c contender) {
		on := newCluster(b)
		empty := c.start(b, on, probe.Sites)
		empty.settle(0)
		greeting := empty.logLines()
		empty.stop()
		ready(b, c, on, sites).stop()

		p := c.start(b, on, probe.Sites)
		restarted, lines := p.settle(sites), p.logLines()
		b.ReportMetric(float64(restarted.Writes), "restart-writes")
		b.ReportMetric(float64(lines-greeting), "restart-lines")
		time.Sleep(10 * time.Second)
		b.ReportMetric(float64(p.read().Writes-restarted.Writes), "idle-writes")
		b.ReportMetric(float64(p.logLines()-lines), "idle-lines")
		runKeys(b, p, sites, 200)
	})
}

// BenchmarkCreate makes 1,000 Sites on a fresh control plane. The time runs until the last has its status, and the
// other figures until the contender is at rest.
func BenchmarkCreate(b *testing.B) {
	sites := *owners
	each(b, withFloors, func(b *testing.B, c contender) {
		on := newCluster(b)
		p := c.start(b, on, probe.Sites)
		before, serverIdle, began := p.settle(0), on.serverCPU(b), time.Now()
		on.createSites(b, sites)
		b.ReportMetric(float64(time.Since(began)), "ns/op")
		after := p.settle(sites)
		b.ReportMetric(float64(after.CPU-before.CPU), "cpu-ns/op")
		b.ReportMetric(float64(on.serverCPU(b)-serverIdle), "server-cpu-ns/op")
		b.ReportMetric(float64(after.Requests-before.Requests), "requests")
		b.ReportMetric(float64(after.Conflicts-before.Conflicts), "conflicts")
		b.ReportMetric(float64(after.Reconciles-before.Reconciles), "reconciles")
	})
}
