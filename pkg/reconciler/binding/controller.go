package binding

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/app/targets"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller runs one more instance of an Application for each binding.
var Controller = controller.Define("binding", buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	reviewer := access.NewReviewer(ctx)
	finder, err := membership.NewFinder(ctx, reviewer)
	if err != nil {
		return nil, err
	}
	pool, err := targets.NewPool(ctx)
	if err != nil {
		return nil, err
	}
	r := &reconciler{
		applications: watch.For(ctx, applicationinformer.Get(ctx)), revisions: revision.NewStore(ctx), definitions: definition.NewResolver(ctx),
	}
	if r.deliverer, err = delivery.New(ctx, finder, reviewer, pool, r.instanceOf); err != nil {
		return nil, err
	}
	return controller.New(ctx, bindinginformer.Get(ctx), r, controller.Workers(targets.Workers))
}
