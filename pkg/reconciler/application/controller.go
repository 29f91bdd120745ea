package application

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/delivery"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

const name = "application"

// Controller runs the components of each Application, and reports its members and their health.
var Controller = controller.Define(name, buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	reviewer := access.NewReviewer(ctx)
	finder, err := membership.NewFinder(ctx, reviewer)
	if err != nil {
		return nil, err
	}
	deliverer, err := delivery.New(ctx, finder, reviewer, nil, instanceOf)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, applicationinformer.Get(ctx), &reconciler{
		finder: finder, deliverer: deliverer, revisions: revision.NewStore(ctx), definitions: definition.NewResolver(ctx),
		bindings: watch.For(ctx, bindinginformer.Get(ctx)),
	}, controller.When(matters))
}
