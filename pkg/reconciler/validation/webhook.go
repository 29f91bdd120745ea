package validation

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/trimtab-dev/trimtab/internal/render"
	"github.com/trimtab-dev/trimtab/pkg/admission"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

const (
	timeout = 10 * time.Second
	// patience is how much of it templates and charts get.
	patience = 6 * time.Second
)

// ApplicationWebhook checks an Application's components and ServiceAccount.
var ApplicationWebhook = admission.Define("application-validation", buildApplicationWebhook)

func buildApplicationWebhook(ctx context.Context) (*admission.Handler, error) {
	c, err := newInstances(ctx)
	if err != nil {
		return nil, err
	}
	return onSpec(func(app *v1alpha1.Application) *v1alpha1.ApplicationSpec { return &app.Spec }, c.application, nil)
}

// BindingWebhook checks a binding's overrides against the revision that it would run.
var BindingWebhook = admission.Define("binding-validation", buildBindingWebhook)

func buildBindingWebhook(ctx context.Context) (*admission.Handler, error) {
	c, err := newInstances(ctx)
	if err != nil {
		return nil, err
	}
	return onSpec(func(b *v1alpha1.ApplicationBinding) *v1alpha1.ApplicationBindingSpec { return &b.Spec }, c.binding, nil)
}

// ComponentWebhook checks that a ComponentDefinition compiles, and warns whoever deletes one that is in use.
var ComponentWebhook = admission.Define("component-definition-validation", buildComponentWebhook)

func buildComponentWebhook(ctx context.Context) (*admission.Handler, error) {
	c, err := newDefinitions[*v1alpha1.ComponentDefinition](ctx, render.ComponentKind)
	if err != nil {
		return nil, err
	}
	return onSpec(func(d *v1alpha1.ComponentDefinition) *v1alpha1.ComponentDefinitionSpec { return &d.Spec }, c.check, c.deleted)
}

// TraitWebhook is [ComponentWebhook] for TraitDefinitions.
var TraitWebhook = admission.Define("trait-definition-validation", buildTraitWebhook)

func buildTraitWebhook(ctx context.Context) (*admission.Handler, error) {
	c, err := newDefinitions[*v1alpha1.TraitDefinition](ctx, render.TraitKind)
	if err != nil {
		return nil, err
	}
	return onSpec(func(d *v1alpha1.TraitDefinition) *v1alpha1.TraitDefinitionSpec { return &d.Spec }, c.check, c.deleted)
}

// onSpec calls check for a new spec, and deleted, if there is one, for a delete.
func onSpec[T reconciler.Object, S any](spec func(T) *S, check func(context.Context, T) findings, deleted func(context.Context, T)) (*admission.Handler, error) {
	operations := []admission.Operation{admission.Create, admission.Update}
	if deleted != nil {
		operations = append(operations, admission.Delete)
	}
	return admission.Validate(func(ctx context.Context, object T) error {
		if object.GetDeletionTimestamp() != nil {
			return nil
		}
		if admission.RequestFrom(ctx).Operation == admission.Delete {
			deleted(ctx, object)
			return nil
		}
		if old, ok := admission.Old(ctx, object); ok && equality.Semantic.DeepEqual(spec(old), spec(object)) {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return check(ctx, object).answer(ctx)
	},
		admission.Operations(operations...), admission.FailOpen(), admission.Timeout(timeout),
		// A finalizer's removal then does not even wait for a webhook that hangs.
		admission.MatchCondition(`request.operation != "UPDATE" || object.?spec != oldObject.?spec`))
}
