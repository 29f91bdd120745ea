package controller_test

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/injection/clients/dynamicclient"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/objects"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

func TestAStatusWriteDoesNotCutARequeueShort(t *testing.T) {
	for _, delay := range []time.Duration{time.Hour, 0, -time.Second} {
		t.Run(delay.String(), func(t *testing.T) {
			rig := newRig(t)
			rig.Start(widgets(fn(func(_ context.Context, w *widget) error {
				w.Status.Value = rand.Text()
				return reconciler.RequeueAfter(delay)
			}), controller.Backoff(time.Hour, time.Hour)))
			rig.Settle()
			rig.Create("Widget", "a", spec{})
			rig.Settle()
			rig.Patch("Widget", "a", `{"metadata":{"labels":{"edited":"yes"}}}`)
			rig.Settle()
			if runs := rig.Runs("a"); len(runs) != 2 {
				t.Errorf("%d reconciles, want one for the creation and one for the edit", len(runs))
			}
		})
	}
}

func TestAStatusWrittenWithAClientDoesNotCutARequeueShort(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
		_, err := objects.Typed[*widget](ctx).Patch(ctx, w, func(w *widget) { w.Status.Value = rand.Text() })
		return errors.Join(err, reconciler.RequeueAfter(time.Hour))
	}), controller.Foreign()))
	rig.Settle()
	if runs := rig.Runs("a"); len(runs) != 1 || rig.Get("Widget", "a").Status.Value == "" {
		t.Errorf("reconciles: %+v, want one that writes the status", runs)
	}
}

// The server answers a write that changes nothing with the version of the edit.
func TestAnEditThatRacesWithANoOpWriteIsReconciled(t *testing.T) {
	permanent := reconciler.Permanent(errors.New("invalid"))
	for name, tc := range map[string]struct {
		edit    string
		result  error
		backoff time.Duration
	}{
		"spec and a permanent error":  {`{"spec":{"value":"new"}}`, permanent, time.Hour},
		"spec and a retry":            {`{"spec":{"value":"new"}}`, errors.New("failed"), time.Hour},
		"label and a permanent error": {`{"metadata":{"labels":{"value":"new"}}}`, permanent, time.Millisecond},
		"label and a requeue":         {`{"metadata":{"labels":{"value":"new"}}}`, reconciler.RequeueAfter(time.Hour), time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			rig, p := newRig(t), newPause()
			rig.Create("Widget", "a", spec{})
			rig.Start(widgets(fn(func(ctx context.Context, w *widget) error {
				if w.Status.Value = w.Spec.Value + w.Labels["value"]; w.Status.Value != "" {
					return nil
				}
				p.here(ctx)
				client := dynamicclient.Get(ctx).Resource(testkit.Resource("Widget")).Namespace(w.Namespace)
				_, err := client.Patch(ctx, w.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
				return errors.Join(err, tc.result)
			}), controller.Foreign(), controller.Backoff(tc.backoff, tc.backoff)))
			<-p.reached
			rig.Patch("Widget", "a", tc.edit)
			close(p.resume)
			rig.Eventually("the edit to be reconciled", func() bool { return rig.Get("Widget", "a").Status.Value == "new" })
		})
	}
}
