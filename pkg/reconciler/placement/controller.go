// Package placement is the controller of Placements.
//
//   - It writes nothing but the Placement's status. It never copies, changes or deletes a RemoteResource.
//   - A picked Target stays picked until the spec or the Target's labels say otherwise, or it fails over, and then
//     until another is there to take its place.
//   - A new Placement starts from the clusters that its members are already in.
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
var Controller = controller.Define("placement", func(ctx context.Context) (*controller.Controller, error) {
	return controller.New(ctx, placementinformer.Get(ctx), &placementReconciler{
		targets:   watch.For(ctx, targetinformer.Get(ctx)),
		resources: watch.For(ctx, resourceinformer.Get(ctx)),
		bindings:  watch.For(ctx, bindinginformer.Get(ctx)),
		ledger:    newLedger(watch.For(ctx, placementinformer.Get(ctx))),
	})
})
