package sharedmain_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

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

func TestAReconcileThatNeverReturnsFailsTheLivenessProbe(t *testing.T) {
	if testing.Short() {
		t.Skip("waits ten seconds")
	}
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	release := make(chan struct{})
	defer close(release)
	p := run(t, rig, nil, nil, controller.Define("w", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(rig.Namespace)),
			reconciler.Func[*widget](func(context.Context, *widget) error { <-release; return nil }), controller.Timeout(time.Millisecond))
	}))
	serves(t, p.Probes, "/healthz", "^500 w: the reconcile of .*/a ignores its context")
}
