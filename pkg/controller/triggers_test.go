package controller_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestWhenHidesUpdatesButNotWhatFinalizersNeed(t *testing.T) {
	rig := newRig(t)
	rig.Start(widgets(finalizing{copyValue, copyValue}, controller.When(watch.GenerationChanged[*widget])))
	rig.Settle()
	rig.Create("Widget", "a", spec{Value: "one"})
	for _, step := range []struct {
		patch string
		runs  int
	}{
		{`{"metadata":{"labels":{"a":"b"}}}`, 1},
		{`{"spec":{"value":"two"}}`, 2},
		{`{"metadata":{"finalizers":null}}`, 3},
	} {
		rig.Settle()
		rig.Patch("Widget", "a", step.patch)
		rig.Settle()
		if runs, w := len(rig.Runs("a")), rig.Get("Widget", "a"); runs != step.runs || len(w.Finalizers) != 1 {
			t.Fatalf("after %s: %d reconciles and the finalizers %v, want %d and one", step.patch, runs, w.Finalizers, step.runs)
		}
	}
	rig.Delete("Widget", "a")
	rig.Eventually("the object to go", func() bool { return len(rig.Host.Scopes[0].Loop.Keys()) == 0 })
}

func TestASourceReconcilesItsKeysAndMakesUpForAGap(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Create("Widget", "b", spec{})
	subscriptions := make(chan chan string)
	rig.Start(widgets(fn(copyValue), controller.Source(func(ctx context.Context) (<-chan string, error) {
		select {
		case events := <-subscriptions:
			return events, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, func(_ context.Context, name string) []types.NamespacedName {
		return []types.NamespacedName{{Namespace: rig.Namespace, Name: name}}
	})))
	reconciled := func(name string, reason loop.Reason) {
		t.Helper()
		rig.Eventually(name+" to be reconciled for "+string(reason), func() bool {
			runs := rig.Runs(name)
			return runs[len(runs)-1].Trigger.Reason == reason
		})
	}
	rig.Settle()
	events := make(chan string)
	subscriptions <- events
	reconciled("a", loop.Resync)
	events <- "a"
	reconciled("a", loop.Enqueued)
	reconciled("b", loop.Resync)
	close(events)
	subscriptions <- make(chan string)
	reconciled("a", loop.Resync)
}

func TestAHigherPriorityGoesFirst(t *testing.T) {
	rig := newRig(t)
	for name, count := range map[string]int{"a": 2, "b": -1, "c": 30, "d": 0} {
		rig.Create("Widget", name, spec{Count: count})
	}
	order := ""
	rig.Start(widgets(fn(func(_ context.Context, w *widget) error {
		order += w.Name
		return nil
	}), controller.Workers(1), controller.Foreign(), controller.Priority(func(w *widget) int { return w.Spec.Count })))
	rig.Settle()
	if order != "cadb" {
		t.Errorf("the order is %s, want cadb", order)
	}
}
