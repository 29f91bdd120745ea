// Package remoteresource is the controller of RemoteResources.
//
//   - It changes only objects that it made, or that were handed over to it.
//   - It deletes only under the policy Manage, and never because a Placement is missing or contested.
//   - It never deletes a Namespace or CRD while another RemoteResource or a binding beside it has objects in that.
//   - Under ObserveOnly it writes nothing in the other cluster.
//   - Drift and health arrive by watch. No Secret's data reaches a status, an Event or a log.
package remoteresource

import (
	"context"
	"time"

	"github.com/trimtab-dev/trimtab/internal/targets"
	"github.com/trimtab-dev/trimtab/pkg/children"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	placementinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/placement"
	resourceinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller delivers each RemoteResource to the Targets of the Placement that selects it.
var Controller = controller.Define("remoteresource", func(ctx context.Context) (*controller.Controller, error) {
	pool, err := targets.NewPool(ctx)
	if err != nil {
		return nil, err
	}
	return controller.New(ctx, resourceinformer.Get(ctx), &resourceReconciler{
		pool:   pool,
		groups: newGroups(watch.For(ctx, placementinformer.Get(ctx))),
		tenancy: &tenancy{
			resources: watch.For(ctx, resourceinformer.Get(ctx)), bindings: watch.For(ctx, bindinginformer.Get(ctx)),
		},
		remote: children.NewSet(ctx, "remote").WithClusters(pool.Connect),
		// What a member waits for, such as another member's webhook, may come with no event that it watches.
	}, controller.Workers(targets.Workers), controller.Backoff(10*time.Millisecond, time.Minute))
})
