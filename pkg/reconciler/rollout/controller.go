package rollout

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/app/rollout"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	deploymentinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationdeployment"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller steps each ApplicationDeployment through its waves and traffic steps, or back.
var Controller = controller.Define("rollout", buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	borrower, err := newBorrower(ctx)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, deploymentinformer.Get(ctx), &stepper{
		borrower:     borrower,
		planner:      rollout.NewPlanner(ctx),
		applications: watch.For(ctx, applicationinformer.Get(ctx)),
		bindings:     watch.For(ctx, bindinginformer.Get(ctx)),
	})
}
