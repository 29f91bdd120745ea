package placement

import (
	"context"

	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	placementinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/placement"
	resourceinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/remoteresource"
	targetinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/target"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller picks the Targets of each Placement, and reports on its group.
var Controller = controller.Define("placement", buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, placementinformer.Get(ctx), &placementReconciler{
		targets:   watch.For(ctx, targetinformer.Get(ctx)),
		resources: watch.For(ctx, resourceinformer.Get(ctx)),
		bindings:  watch.For(ctx, bindinginformer.Get(ctx)),
		ledger:    newLedger(watch.For(ctx, placementinformer.Get(ctx))),
	})
}
