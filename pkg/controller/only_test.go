package controller_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestOnlyItsOwnObjectsAreReconciledAndThoseThatLeaveAreFinalized(t *testing.T) {
	rig := newRig(t)
	class := watch.NewValue("class", "mine")
	var finalized atomic.Int32
	rig.Start(widgets(finalizing{copyValue, func(_ context.Context, w *widget) error {
		if w.Spec.Value == "stuck" {
			return errors.New("the bucket is not empty")
		}
		finalized.Add(1)
		w.Status.Value = ""
		return nil
	}}, controller.Only(func(ctx context.Context, w *widget) (bool, error) {
		if w.Spec.Value == "unknown" {
			return false, errors.New("the class cannot be read")
		}
		return w.Spec.Value == class.Get(ctx), nil
	}), controller.Conditions("Ready"), controller.Backoff(time.Hour, time.Hour)))

	type state struct {
		Finalizers []string
		Value      string
		Observed   int64
		Finalized  int32
	}
	check := func(when string, want state) {
		t.Helper()
		rig.Settle()
		w := rig.Get("Widget", "a")
		got := state{w.Finalizers, w.Status.Value, w.Status.ObservedGeneration, finalized.Load()}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("%s (-want +got):\n%s", when, diff)
		}
	}
	become := func(value string) { rig.Patch("Widget", "a", `{"spec":{"value":"`+value+`"}}`) }
	held := []string{"trimtab.dev/widgets"}

	rig.Create("Widget", "a", spec{Value: "theirs"})
	check("another's object", state{})
	if writes := rig.Wire.Writes(); len(writes) != 0 {
		t.Errorf("another's object cost the writes %v", writes)
	}
	become("mine")
	check("once it joins", state{held, "mine", 2, 0})
	become("unknown")
	check("while it cannot be told", state{held, "mine", 2, 0})
	become("stuck")
	check("while Finalize fails", state{held, "mine", 2, 0})
	reasons := map[string]int{}
	for _, e := range events(t, rig) {
		reasons[e.Reason]++
	}
	if diff := cmp.Diff(map[string]int{"ReconcileFailed": 1, "FinalizeFailed": 1}, reasons); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
	become("theirs")
	check("once it has left", state{nil, "", 2, 1})
	class.Set("theirs")
	check("once what Only read has changed", state{held, "theirs", 5, 1})
	rig.Delete("Widget", "a")
	if rig.Settle(); !gone(t, rig, "a") || finalized.Load() != 2 {
		t.Errorf("gone = %v after %d calls of Finalize, want it gone after 2", gone(t, rig, "a"), finalized.Load())
	}
}
