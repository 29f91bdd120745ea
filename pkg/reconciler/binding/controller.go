package binding

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/instance"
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
	instances, err := instance.New(ctx, finder, reviewer, pool)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, bindinginformer.Get(ctx), &reconciler{
		applications: watch.For(ctx, applicationinformer.Get(ctx)), instances: instances,
		revisions: revision.NewStore(ctx), definitions: definition.NewResolver(ctx),
	}, controller.Workers(targets.Workers))
}
