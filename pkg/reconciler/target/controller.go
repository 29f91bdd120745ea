package target

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	resourceinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/remoteresource"
	targetinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/target"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller reports whether each Target's cluster answers.
var Controller = controller.Define("target", buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	pool, err := targets.NewPool(ctx)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, targetinformer.Get(ctx), &targetReconciler{
		pool:      pool,
		resources: watch.For(ctx, resourceinformer.Get(ctx)),
		bindings:  watch.For(ctx, bindinginformer.Get(ctx)),
	})
}
