package application

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/app/access"
	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/instance"
	"github.com/trimtab-dev/trimtab/internal/app/membership"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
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
	instances, err := instance.New(ctx, finder, reviewer, nil)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, applicationinformer.Get(ctx), &reconciler{
		finder: finder, instances: instances, revisions: revision.NewStore(ctx), definitions: definition.NewResolver(ctx),
		bindings: watch.For(ctx, watch.Typed[*v1alpha1.ApplicationBinding](ctx, watch.Transform("by-application", indexBinding))),
	})
}
