package controller_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// extended has a status of its own, which hides the Widget's from encoding/json.
type extended struct {
	testkit.Widget `json:",inline"`
	Status         struct {
		Value string `json:"value,omitempty"`
	} `json:"status"`
}

func (e *extended) DeepCopyObject() runtime.Object {
	return &extended{*e.Widget.DeepCopyObject().(*widget), e.Status}
}

func TestTheStatusIsTheFieldThatJSONUses(t *testing.T) {
	rig := newRig(t)
	rig.Create("Widget", "a", spec{})
	rig.Start(controller.Define("extended", func(ctx context.Context) (*controller.Controller, error) {
		informer := watch.Typed[*extended](ctx, watch.Namespaces(rig.Namespace))
		return controller.New(ctx, informer, reconciler.Func[*extended](func(_ context.Context, e *extended) error {
			e.Status.Value = "outer"
			return nil
		}))
	}))
	rig.Settle()
	if got := rig.Get("Widget", "a").Status.Value; got != "outer" {
		t.Errorf("the stored value is %q, want outer", got)
	}
}
