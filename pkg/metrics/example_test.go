package metrics_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/metrics"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// The counter is served as audit_secrets_total, beside the framework's own series.
func ExampleMeter() {
	definition := controller.Define("audit", func(ctx context.Context) (*controller.Controller, error) {
		audited, err := metrics.Meter(ctx).Int64Counter("audit.secrets")
		if err != nil {
			return nil, err
		}
		return controller.New(ctx, watch.Typed[*corev1.Secret](ctx), reconciler.Func[*corev1.Secret](
			func(ctx context.Context, _ *corev1.Secret) error {
				audited.Add(ctx, 1)
				return nil
			}))
	})
	fmt.Printf("%s{controller=%q}\n", metrics.ReconcileTotal, definition.Name())
	// Output: trimtab_reconcile_total{controller="audit"}
}
