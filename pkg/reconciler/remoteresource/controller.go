package remoteresource

import (
	"context"
	"time"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/children"
	bindinginformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/applicationbinding"
	placementinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/placement"
	resourceinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/remoteresource"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Controller delivers each RemoteResource to the Targets of the Placement that selects it.
var Controller = controller.Define("remoteresource", buildController)

func buildController(ctx context.Context) (*controller.Controller, error) {
	pool, err := targets.NewPool(ctx)
	if err != nil {
		return nil, err
	}
	r := &resourceReconciler{
		pool:   pool,
		groups: newGroups(watch.For(ctx, placementinformer.Get(ctx))),
		tenancy: &tenancy{
			resources: watch.For(ctx, resourceinformer.Get(ctx)), bindings: watch.For(ctx, bindinginformer.Get(ctx)),
		},
	}
	r.remote = children.NewSet(ctx, "remote").WithClusters(pool.Connect).BeforeCleanup(r.deleteData)
	// What a member waits for, such as another member's webhook, may come with no event that it watches.
	return controller.New(ctx, resourceinformer.Get(ctx), r, controller.Workers(targets.Workers), controller.Backoff(10*time.Millisecond, time.Minute))
}
