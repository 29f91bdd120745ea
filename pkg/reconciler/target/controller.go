// Package target is the controller of Targets.
//
//   - A Target is Ready while its cluster answers. While that does not change, nothing is written or logged.
//   - A Target that has deliveries neither goes nor comes to stand for another cluster, unless an annotation says so.
//   - It never changes or deletes anything in the cluster.
package target

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/targets"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	resourceinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/remoteresource"
	targetinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/target"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller reports whether each Target's cluster answers.
var Controller = controller.Define("target", func(ctx context.Context) (*controller.Controller, error) {
	pool, err := targets.NewPool(ctx)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, targetinformer.Get(ctx), &targetReconciler{
		pool:      pool,
		resources: watch.For(ctx, resourceinformer.Get(ctx)),
		bindings:  watch.For(ctx, bindinginformer.Get(ctx)),
	})
})
