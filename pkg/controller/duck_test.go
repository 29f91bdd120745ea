package controller_test

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// duck is a Widget in Knative's style.
type duck struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec          `json:"spec"`
	Status            duckv1.Status `json:"status"`
}

var duckConditions = apis.NewLivingConditionSet("Fed")

func (*duck) GetGroupVersionKind() schema.GroupVersionKind { return testkit.Kind("Widget") }
func (*duck) GetConditionSet() apis.ConditionSet           { return duckConditions }
func (d *duck) GetStatus() *duckv1.Status                  { return &d.Status }

func (d *duck) SetDefaults(context.Context) {
	if d.Spec.Value == "" {
		d.Spec.Value = "bread"
	}
}

func (d *duck) DeepCopyObject() runtime.Object {
	return &duck{d.TypeMeta, *d.DeepCopy(), d.Spec, *d.Status.DeepCopy()}
}

func TestDuckStatusAndDefaults(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Patch("Widget", "a", `{"status":{"conditions":[
		{"type":"Fed","status":"True","lastTransitionTime":"2020-01-01T00:00:00Z"},
		{"type":"Ready","status":"True","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`, "status")
	rig.Start(controller.Define("ducks", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*duck](ctx, watch.Namespaces(rig.Namespace)), reconciler.Func[*duck](func(_ context.Context, d *duck) error {
			switch d.Spec.Value {
			case "bread":
				duckConditions.Manage(&d.Status).MarkTrue("Fed")
			case "stones":
				return reconciler.Permanent(errors.New("inedible"))
			}
			return nil
		}))
	}))

	for _, step := range []struct {
		value, ready, reason string
		moved                bool
	}{
		{"", "True", "", false},
		{"ignored", "Unknown", "Reconciling", true},
		{"stones", "False", "ReconcileFailed", true},
		{"", "True", "", true},
	} {
		rig.Patch("Widget", "a", `{"spec":{"value":"`+step.value+`"}}`)
		rig.Settle()
		w := rig.Get("Widget", "a")
		fed, ready := w.Status.Conditions[0], w.Status.Conditions[1]
		if string(ready.Status) != step.ready || ready.Reason != step.reason || (ready.LastTransitionTime.Year() != 2020) != step.moved ||
			fed.LastTransitionTime.Year() != 2020 || w.Status.ObservedGeneration != w.Generation || w.Spec.Value != step.value {
			t.Errorf("got %+v and %+v, want %+v", w.Spec, w.Status, step)
		}
	}

	rig.Create("Widget", "fresh", spec{Value: "ignored"})
	rig.Settle()
	if got := rig.Get("Widget", "fresh").Status.Conditions; len(got) != 2 || got[0].Status != "Unknown" || got[0].LastTransitionTime.IsZero() {
		t.Errorf("initial conditions = %+v, want both Unknown", got)
	}
}
