package targets_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	tt "github.com/trimtab-dev/trimtab/internal/app/targets/targettest"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/kubeconfig"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// copier copies ConfigMaps to east and west. It runs with no Target controller, as a replica that leads no Target does.
type copier struct {
	pool *targets.Pool
	set  *children.Set
	// wrap stands between the controller and east.
	wrap func(http.RoundTripper) http.RoundTripper
}

func (c *copier) Reconcile(run context.Context, source *corev1.ConfigMap) error {
	ctx := kubeconfig.WithReader(run, func(data []byte) (*rest.Config, error) {
		config, err := kubeconfig.Read(run, data)
		if err == nil && strings.Contains(string(data), "east") {
			config.Wrap(c.wrap)
		}
		return config, err
	})
	copied := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: source.Name}, Data: source.Data}
	outcomes, err := c.pool.Sync(ctx, targets.Work{
		Owner: source, Set: c.set, Placed: targets.Placed{Targets: []targets.Target{{Name: "east"}, {Name: "west"}}},
		Sync: func(ctx context.Context, _ targets.Target, in *children.Set) error {
			_, err := in.Sync(ctx, source, copied)
			return err
		},
	})
	if err != nil {
		return err
	}
	return outcomes.Err()
}

type slow struct {
	next  http.RoundTripper
	delay *atomic.Int64
}

func (s slow) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case <-time.After(time.Duration(s.delay.Load())):
		return s.next.RoundTrip(req)
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

// TestHangingClusterDelaysNoOther runs on a fake clock, and with one worker.
func TestHangingClusterDelaysNoOther(t *testing.T) {
	var delay atomic.Int64
	var began time.Time
	takes := func(d time.Duration) rt.Action {
		return rt.Do(fmt.Sprint("east takes ", d), func(context.Context, *rt.Cluster) error {
			delay.Store(int64(d))
			began = time.Now()
			return nil
		})
	}
	within := func(limit time.Duration) rt.Expectation {
		return rt.Check(fmt.Sprint("at most ", limit, " has passed"), func(context.Context, *rt.Cluster) error {
			if passed := time.Since(began); passed > limit {
				return fmt.Errorf("it is %v", passed)
			}
			return nil
		})
	}
	notes := func(value string) (all rt.Objects) {
		for i := range 5 {
			all = append(all, rt.YAML(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: note-%d}, data: {value: %s}}`, i, value)))
		}
		return all
	}
	copies(t, rt.Table{{
		Name:  "hangs",
		Given: append(tt.Clusters("east", "west"), notes("a")...),
		Steps: rt.Steps{
			rt.Advance(time.Second), takes(time.Hour), rt.Apply(notes("b")...), rt.Apply(notes("c")...),
			rt.Has(rt.In("west", notes("c")...), rt.In("east", notes("a")...)), within(3 * time.Second),
			rt.Advance(time.Minute), takes(0), rt.Advance(30 * time.Second), rt.Has(rt.In("east", notes("c")...)),
		},
	}, {
		Name:  "is only slow",
		Given: append(tt.Clusters("east", "west"), notes("a")...),
		Steps: rt.Steps{takes(2 * time.Second), rt.Apply(notes("b")...), rt.Advance(time.Minute), rt.Has(rt.In("east", notes("b")...))},
	}}, func(next http.RoundTripper) http.RoundTripper { return slow{next, &delay} }, func() { delay.Store(0) })
}

// copies runs a table against a copier, and calls reset whenever that starts.
func copies(t *testing.T, table rt.Table, wrap func(http.RoundTripper) http.RoundTripper, reset func()) {
	table.With(rt.Options{CRDs: rt.Objects{rt.Files("../../../config/300-crd-target.yaml", "../../../config/300-crd-placement.yaml")}}).Run(t,
		controller.Define("copier", func(ctx context.Context) (*controller.Controller, error) {
			reset()
			pool, err := targets.NewPool(ctx)
			if err != nil {
				return nil, err
			}
			sources := watch.Typed[*corev1.ConfigMap](ctx, watch.Namespaces(metav1.NamespaceDefault))
			return controller.New(ctx, sources, &copier{pool, children.NewSet(ctx, "copies").WithClusters(pool.Connect), wrap})
		}))
}
