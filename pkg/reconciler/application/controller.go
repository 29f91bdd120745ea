// Package application is the controller of trimtab.dev Applications.
//
//   - It writes nothing but the Application's status. Selected objects are never changed, owned or deleted.
//   - Of other namespaces and the cluster scope it reports only what the Application's ServiceAccount may list.
//   - While nothing changes it makes no request and logs nothing.
package application

import (
	"context"

	"github.com/trimtab-dev/trimtab/internal/access"
	"github.com/trimtab-dev/trimtab/internal/membership"
	applicationinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/application"
	"github.com/trimtab-dev/trimtab/pkg/controller"
)

// Controller reports the members of each Application, and their health.
var Controller = controller.Define("application", func(ctx context.Context) (*controller.Controller, error) {
	finder, err := membership.NewFinder(ctx, access.NewReviewer(ctx))
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, applicationinformer.Get(ctx), &reconciler{finder})
})
