package controller_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type group struct{ value string }

func (g group) String() string { return strings.ToLower(g.value) }

var byValue = watch.NewIndex("value", func(w *widget) []string { return []string{w.Spec.Value} })

func TestKeysFollowTheirListAndTheirReads(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{Value: "red"})
	rig.Create("Widget", "b", spec{Value: "red"})
	rig.Start(controller.Define("groups", func(ctx context.Context) (*controller.Controller, error) {
		lister := watch.For(ctx, watch.Typed[*widget](ctx, watch.Namespaces(rig.Namespace)))
		return controller.ForKeys(ctx, func(ctx context.Context) (groups []group, _ error) {
			all, err := lister.List(ctx, rig.Namespace, nil)
			for _, w := range all {
				groups = append(groups, group{w.Spec.Value})
			}
			return groups, err
		}, func(ctx context.Context, g group) error {
			_, err := lister.ListBy(ctx, byValue, rig.Namespace, g.value)
			return err
		}, controller.Backoff(time.Hour, time.Hour))
	}))
	want := func(when string, red, blue int) {
		t.Helper()
		if rig.Settle(); len(rig.Runs("red")) != red || len(rig.Runs("blue")) != blue {
			t.Fatalf("%s: red had %d reconciles and blue %d, want %d and %d", when, len(rig.Runs("red")), len(rig.Runs("blue")), red, blue)
		}
	}
	want("at the start", 1, 0)
	rig.Create("Widget", "c", spec{Value: "blue"})
	want("after a new key", 1, 1)
	rig.Patch("Widget", "a", `{"spec":{"count":1}}`)
	want("after a change to what red read", 2, 1)

	rig.Create("Widget", "d", spec{Value: "RED"})
	want("after two keys of one name", 2, 1)
	if lists := rig.Runs("0"); !strings.Contains(fmt.Sprint(lists[len(lists)-1].Err), `both named "red"`) {
		t.Errorf("the list ended with %v", lists[len(lists)-1].Err)
	}
	rig.Patch("Widget", "d", `{"spec":{"value":"red"}}`)
	rig.Patch("Widget", "c", `{"spec":{"value":"red"}}`)
	rig.Settle()
	if _, dependencies, known := rig.Host.Scopes[0].Loop.Inspect(loop.Key{Name: "blue"}); known {
		t.Errorf("a key that left the list is remembered, with %v", dependencies)
	}
}

func TestKeysFromOutsideArePolledAndDividedAmongBuckets(t *testing.T) {
	rig := newRig(t)
	var count atomic.Int32
	var reconciled [100]atomic.Int32
	var c *controller.Controller
	count.Store(50)
	options := rig.Options()
	options.Elect = func(*loop.Loop) {}
	h := rig.StartWith(options, controller.Define("numbers", func(ctx context.Context) (_ *controller.Controller, err error) {
		c, err = controller.ForKeys(ctx, func(context.Context) (numbers []int, _ error) {
			for i := range int(count.Load()) {
				numbers = append(numbers, i)
			}
			return numbers, reconciler.RequeueAfter(time.Hour)
		}, func(_ context.Context, i int) error {
			reconciled[i].Add(1)
			return nil
		})
		return c, err
	}))
	l := h.Scopes[0].Loop
	want := func(when string, times func(i int) int32) {
		t.Helper()
		rig.Settle()
		for i := range reconciled {
			if got := reconciled[i].Load(); got != times(i) {
				t.Fatalf("%s: %d was reconciled %d times, want %d", when, i, got, times(i))
			}
		}
	}
	below := func(limit, i int) int32 { return int32(min(max(limit-i, 0), 1)) }
	buckets := hash.NewBucketSet(sets.New("one", "two")).Buckets()
	drain := l.Lead(t.Context(), buckets[0], nil)
	l.Lead(t.Context(), buckets[1], nil)
	want("with both buckets", func(i int) int32 { return below(50, i) })
	for _, status := range l.Keys() {
		if polls := status.NextReason == loop.Requeue; polls != (status.Key.Namespace != "") {
			t.Errorf("%+v: only the lists should be requeued", status)
		}
	}

	drain()
	l.Lead(t.Context(), buckets[0], nil)
	regained := func(i int) int32 {
		if i < 50 && buckets[0].Has(loop.Key{Name: strconv.Itoa(i)}) {
			return 1
		}
		return 0
	}
	want("after one is gained again", func(i int) int32 { return below(50, i) + regained(i) })
	c.Resync()
	want("after a resync", func(i int) int32 { return 2*below(50, i) + regained(i) })
	count.Store(51)
	c.Enqueue(types.NamespacedName{Name: "50"})
	c.Enqueue(types.NamespacedName{Name: "99"})
	rig.Settle()
	if reconciled[50].Load() != 1 || reconciled[99].Load() != 0 {
		t.Errorf("a new key had %d reconciles and an unknown one %d, want 1 and 0", reconciled[50].Load(), reconciled[99].Load())
	}
}
