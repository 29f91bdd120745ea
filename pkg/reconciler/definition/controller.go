package definition

import (
	"context"

	"k8s.io/client-go/metadata"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/internal/app/definition"
	"github.com/trimtab-dev/trimtab/internal/app/revision"
	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/internal/render/charts"
	"github.com/trimtab-dev/trimtab/internal/render/sandbox"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	componentinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/componentdefinition"
	traitinformer "github.com/trimtab-dev/trimtab/pkg/client/injection/informers/trimtab/v1alpha1/traitdefinition"
	"github.com/trimtab-dev/trimtab/pkg/controller"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// ComponentController keeps ComponentDefinitions.
var ComponentController = controller.Define("component-definition", buildComponentController)

func buildComponentController(ctx context.Context) (*controller.Controller, error) {
	if err := sweepCharts(ctx); err != nil {
		return nil, err
	}
	return newController(ctx, render.ComponentKind, componentinformer.Get(ctx),
		func(d *v1alpha1.ComponentDefinition) *v1alpha1.DefinitionStatus { return &d.Status })
}

// TraitController keeps TraitDefinitions.
var TraitController = controller.Define("trait-definition", buildTraitController)

func buildTraitController(ctx context.Context) (*controller.Controller, error) {
	return newController(ctx, render.TraitKind, traitinformer.Get(ctx),
		func(d *v1alpha1.TraitDefinition) *v1alpha1.DefinitionStatus { return &d.Status })
}

func newController[T definition.Object, L watch.Items[T]](ctx context.Context, kind render.Kind, informer watch.Source[L], status func(T) *v1alpha1.DefinitionStatus) (*controller.Controller, error) {
	renderer, err := sandbox.For(ctx)
	if err != nil {
		return nil, err
	}
	fetcher, err := charts.New(ctx)
	if err != nil {
		return nil, err
	}
	return controller.New[T](ctx, informer, &keeper[T]{
		kind: kind, status: status, renderer: renderer, charts: fetcher,
		versions: revision.Versions{Reader: revision.NewReader(ctx)}, users: definition.NewUsers(ctx, kind),
	}, controller.FinalizerName("trimtab.dev/in-use"))
}

func sweepCharts(ctx context.Context) error {
	client, err := metadata.NewForConfig(injection.GetConfig(ctx))
	if err != nil {
		return err
	}
	definitions := watch.For(ctx, componentinformer.Get(ctx))
	return controller.GoOnLeader(ctx, charts.Sweeper{
		Client: client, Namespace: injection.GetNamespaceScope(ctx), System: watch.SystemNamespace(ctx),
		Revisions: revision.NewReader(ctx).WithChart,
		Definitions: func(ctx context.Context, namespace string) ([]*v1alpha1.ComponentDefinition, error) {
			return definitions.List(ctx, namespace, nil)
		},
	}.Run)
}
