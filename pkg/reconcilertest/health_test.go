package reconcilertest_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trimtab-dev/trimtab/pkg/adapter/controllerruntime"
	"github.com/trimtab-dev/trimtab/pkg/adapter/knative"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	rt "github.com/trimtab-dev/trimtab/pkg/reconcilertest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/capture"
)

func TestHealthChecksAreCalled(t *testing.T) {
	t.Parallel()
	// The probe reports the error of a reconcile, which a success clears unless it is sticky.
	reporting := func(sticky bool) controller.Definition {
		return controllerruntime.Define("reporting", controllerruntime.Options{}, func(_ context.Context, mgr manager.Manager) error {
			var last error
			return errors.Join(
				mgr.AddHealthzCheck("reconciles", func(*http.Request) error { return last }),
				builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
					err := client.IgnoreNotFound(mgr.GetAPIReader().Get(ctx, req.NamespacedName, &corev1.ConfigMap{}))
					if err != nil || !sticky {
						last = err
					}
					return reconcile.Result{}, err
				})))
		})
	}
	row := rt.Row{Given: rt.Objects{configMap("a", "one")}, Want: rt.Objects{configMap("a", "one")}}
	passes(t, capture.Sink{}, row, rt.Options{}, reporting(false))
	fails(t, rt.Table{row}.With(rt.Options{Explore: true}), rt.Settles, says("a request fails", "reporting: the health check reconciles fails"), reporting(true))

	panics := knative.Probes("probes", func(http.ResponseWriter, *http.Request) { panic("no database") }, nil)
	fails(t, rt.Table{row}, rt.Settles, says("the health check readiness fails: panic: no database"), panics)
	row.Expect = rt.Expectations{rt.Error("no database")}
	rt.Table{row}.Run(t, panics)
}
