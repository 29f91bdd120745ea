package controller_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/internal/testkit"
	"github.com/trimtab-dev/trimtab/pkg/localcluster"
	"github.com/trimtab-dev/trimtab/pkg/localcluster/clustertest"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

type (
	widget = testkit.Widget
	spec   = testkit.WidgetSpec
	fn     = reconciler.Func[*widget]
)

func newRig(t *testing.T) *testkit.Rig {
	t.Helper()
	t.Parallel()
	return testkit.New(t, clustertest.Shared(t, localcluster.Options{NoControllers: true}))
}

// widgets defines a controller of the Widgets in the rig's namespace.
func widgets(r reconciler.Reconciler[*widget], options ...controller.Option) controller.Definition {
	return controller.Define("widgets", func(ctx context.Context) (*controller.Controller, error) {
		return controller.New(ctx, watch.Typed[*widget](ctx, watch.Namespaces(watch.SystemNamespace(ctx))), r, options...)
	})
}

func copyValue(_ context.Context, w *widget) error {
	w.Status.Value = w.Spec.Value
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Copied"})
	return nil
}

func events(t *testing.T, rig *testkit.Rig) []corev1.Event {
	t.Helper()
	return testkit.Must(rig.Kube.CoreV1().Events(rig.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items
}

// pause stops the first run that reaches it until the test lets it go on.
type pause struct{ reached, resume chan struct{} }

func newPause() *pause { return &pause{make(chan struct{}), make(chan struct{})} }

// here is for one key's runs, which never overlap.
func (p *pause) here(ctx context.Context) {
	select {
	case <-p.reached:
		return
	default:
		close(p.reached)
	}
	select {
	case <-p.resume:
	case <-ctx.Done():
	}
}
