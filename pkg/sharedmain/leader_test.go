package sharedmain_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestAStandbyForwardsItsKeysAndInheritsTheLeadersWork(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	var outside, working atomic.Int32
	replica := func(id int32) (*running, *controller.Controller) {
		var c *controller.Controller
		p := run(t, rig, nil, nil, controller.Define("w", func(ctx context.Context) (_ *controller.Controller, err error) {
			c, err = controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(rig.Namespace)),
				reconciler.Func[*widget](func(_ context.Context, w *widget) error {
					w.Status.Value = fmt.Sprint(id, " saw ", outside.Load())
					return nil
				}), controller.When(watch.GenerationChanged[*widget]))
			if err != nil {
				return nil, err
			}
			return c, controller.GoOnLeader(ctx, func(ctx context.Context) error {
				if other := working.Swap(id); other != 0 {
					t.Errorf("replicas %d and %d both do the leader's work", id, other)
				}
				<-ctx.Done()
				working.Store(0)
				return nil
			})
		}))
		serves(t, p.Probes, "/readyz", "^200")
		return p, c
	}
	leader, _ := replica(1)
	shows(t, rig, "a", "1 saw 0")
	_, standby := replica(2)

	outside.Store(1)
	standby.Enqueue(types.NamespacedName{Namespace: rig.Namespace, Name: "a"})
	shows(t, rig, "a", "1 saw 1")
	outside.Store(2)
	standby.Resync()
	shows(t, rig, "a", "1 saw 2")

	if err := leader.stop(); err != nil {
		t.Fatal(err)
	}
	await(t, func() string { return fmt.Sprint(working.Load()) }, "^2$")
}

func TestReconcilesThatNeverReturnLoseTheirBucketAndFailTheLivenessProbe(t *testing.T) {
	const keys = 20 // Both buckets have some.
	rig := newRig(t)
	for i := range keys {
		rig.Create("Widget", fmt.Sprint("w", i), spec{})
	}
	var hanging atomic.Int32
	release := make(chan struct{})
	defer close(release)
	args := []string{"--buckets=2", "--drain-timeout=0", fmt.Sprint("--workers=", keys)}
	stuck := run(t, rig, nil, args, widgets("w", func(context.Context, *widget) error {
		hanging.Add(1)
		<-release
		return nil
	}))
	await(t, func() string { return fmt.Sprint(hanging.Load()) }, fmt.Sprint(keys))
	serves(t, stuck.Probes, "/healthz", "^200")

	healthy := run(t, rig, nil, args, widgets("w", copyValue))
	serves(t, healthy.Debug, "/debug/keys/w", `"lastResult": "success"`)
	serves(t, stuck.Probes, "/healthz", `^500 w: the reconcile of .*/w\d+ ignores its context`)
}
