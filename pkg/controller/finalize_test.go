package controller_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type finalizing struct {
	fn
	finalize fn
}

func (f finalizing) Finalize(ctx context.Context, w *widget) error { return f.finalize(ctx, w) }

func gone(t *testing.T, rig *testkit.Rig, name string) bool {
	_, err := rig.Objects("Widget").Get(t.Context(), name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func TestFinalizerIsOnBeforeTheFirstRunAndOffOnlyAfterFinalize(t *testing.T) {
	rig := newRig(t)
	var finalized atomic.Int32
	rig.Start(widgets(finalizing{
		fn: func(ctx context.Context, w *widget) error {
			if stored := rig.Get("Widget", w.Name); !slices.Contains(stored.Finalizers, "trimtab.dev/widgets") || w.DeletionTimestamp != nil {
				t.Errorf("Reconcile ran on %+v", stored.ObjectMeta)
			}
			return copyValue(ctx, w)
		},
		finalize: func(_ context.Context, w *widget) error {
			if w.Spec.Value == "stuck" {
				return errors.New("the bucket is not empty")
			}
			finalized.Add(1)
			return nil
		},
	}, controller.Conditions("Ready"), controller.Backoff(time.Hour, time.Hour)))
	rig.Create("Widget", "a", spec{Value: "stuck"})
	rig.Settle()
	rig.Delete("Widget", "a")
	rig.Settle()
	if gone(t, rig, "a") {
		t.Fatal("the object went although Finalize failed")
	}
	if got := events(t, rig); len(got) != 1 || got[0].Reason != "FinalizeFailed" {
		t.Errorf("events = %+v, want one FinalizeFailed", got)
	}

	rig.Patch("Widget", "a", `{"spec":{"value":"free"}}`)
	rig.Settle()
	if !gone(t, rig, "a") || finalized.Load() != 1 {
		t.Errorf("gone = %v after %d successful Finalize calls, want it gone after one", gone(t, rig, "a"), finalized.Load())
	}
	if keys := rig.Host.Scopes[0].Loop.Keys(); len(keys) != 0 {
		t.Errorf("the loop still remembers %+v", keys)
	}
	if n := rig.Count("trimtab.api.requests", "code", "409"); n != 0 {
		t.Errorf("a single writer saw %d conflicts", n)
	}
}

func TestOtherFinalizersStayEvenIfAddedDuringFinalize(t *testing.T) {
	rig, p := newRig(t), newPause()
	rig.Create("Widget", "a", spec{})
	rig.Patch("Widget", "a", `{"metadata":{"finalizers":["example.com/first","example.com/second"]}}`)
	rig.Start(widgets(finalizing{fn: copyValue, finalize: func(ctx context.Context, _ *widget) error {
		p.here(ctx)
		return nil
	}}, controller.FinalizerName("example.com/mine")))
	rig.Settle()
	rig.Delete("Widget", "a")
	<-p.reached
	rig.Patch("Widget", "a", `{"metadata":{"finalizers":["example.com/second","example.com/mine"]}}`)
	close(p.resume)
	rig.Eventually("our finalizer to go", func() bool { return !slices.Contains(rig.Get("Widget", "a").Finalizers, "example.com/mine") })
	if diff := cmp.Diff([]string{"example.com/second"}, rig.Get("Widget", "a").Finalizers); diff != "" {
		t.Errorf("finalizers (-want +got):\n%s", diff)
	}
}

func TestAnObjectWithoutOurFinalizerIsLeftAloneWhileItTerminates(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Patch("Widget", "a", `{"metadata":{"finalizers":["example.com/theirs"]}}`)
	rig.Delete("Widget", "a")
	called := func(context.Context, *widget) error {
		t.Error("the reconciler was called")
		return nil
	}
	rig.Start(widgets(finalizing{called, called}))
	rig.Settle()
	if writes := rig.Wire.Writes(); len(writes) != 0 || len(rig.Runs("a")) == 0 {
		t.Errorf("writes = %v in %d runs, want none in some", writes, len(rig.Runs("a")))
	}
}

type pointerFinalizer struct{ fn }

func (*pointerFinalizer) Finalize(context.Context, *widget) error { return nil }

type halfPorted struct{ fn }

func (halfPorted) FinalizeKind(context.Context, *widget) error { return nil }

func TestZeroOptionsChangeNothing(t *testing.T) {
	if err := testkit.Build(controller.Define("c", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Option{}), fn(copyValue), controller.Option{})
	})); err != nil {
		t.Error(err)
	}
}

func TestMistakesFailTheConstructor(t *testing.T) {
	for want, definition := range map[string]controller.Definition{
		"would never be called":        widgets(pointerFinalizer{copyValue}),
		"rename it Finalize":           widgets(halfPorted{copyValue}),
		"nothing would remove":         widgets(fn(copyValue), controller.FinalizerName("example.com/old")),
		"Only needs a function of":     widgets(fn(copyValue), controller.Only(func(context.Context, *extended) (bool, error) { return true, nil })),
		"Priority needs a function of": widgets(fn(copyValue), controller.Priority(func(string) int { return 0 })),
		"not for ForKeys": controller.Define("c", func(ctx context.Context) (*controller.Controller, error) {
			return controller.ForKeys(ctx, func(context.Context) ([]int, error) { return nil, nil }, func(context.Context, int) error { return nil }, controller.Foreign())
		}),
		"must be above zero":        widgets(fn(copyValue), controller.Workers(0)),
		"cannot name a finalizer":   widgets(fn(copyValue), controller.FinalizerName("no spaces")),
		"cannot go with Foreign":    widgets(fn(copyValue), controller.Foreign(), controller.Conditions("Ready")),
		"cannot name a controller":  controller.Define("No Caps", nil),
		"result of controller.New":  controller.Define("c", func(context.Context) (*controller.Controller, error) { return nil, nil }),
		"panic: forgot to register": controller.Define("c", func(context.Context) (*controller.Controller, error) { panic("forgot to register") }),
		"could never be deleted": controller.Define("c", func(ctx context.Context) (*controller.Controller, error) {
			return controller.New(ctx, watch.Typed[*widget](ctx, watch.Labels("class=mine")), finalizing{copyValue, copyValue})
		}),
		"needs a configuration": controller.Define("c", func(ctx context.Context) (*controller.Controller, error) {
			_, err := watch.Connect(ctx, "east", nil)
			return nil, err
		}),
		"label selector": controller.Define("c", func(ctx context.Context) (*controller.Controller, error) {
			watch.For(ctx, watch.Typed[*widget](ctx, watch.Labels("a in (")))
			return controller.New(ctx, watch.Typed[*widget](ctx), fn(copyValue))
		}),
	} {
		if err := testkit.Build(definition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
