package admission

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"knative.dev/pkg/apis"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// FromMethods makes a handler from a type's own methods, as Knative does: it mutates with SetDefaults(context.Context),
// and validates with Validate(context.Context) *apis.FieldError. The type needs at least one of them. Their context
// answers apis.IsInCreate, apis.GetBaseline, apis.GetUserInfo and the like. A FieldError at apis.WarningLevel is a
// warning, and does not deny.
func FromMethods[T reconciler.Object](options ...Option) (*Handler, error) {
	objectType := reflect.TypeFor[T]()
	defaults, validates := objectType.Implements(reflect.TypeFor[apis.Defaultable]()), objectType.Implements(reflect.TypeFor[apis.Validatable]())
	_, namesDefaults := objectType.MethodByName("SetDefaults")
	_, namesValidate := objectType.MethodByName("Validate")
	if defaults != namesDefaults || validates != namesValidate || !defaults && !validates {
		return nil, fmt.Errorf("admission handler for %v: the methods must be SetDefaults(context.Context), Validate(context.Context) *apis.FieldError, or both", objectType)
	}
	mutating, validating := hookOf(true, options), hookOf(false, options)
	if !validates {
		return newHandler(setDefaults[T], mutating)
	}
	if !defaults {
		return newHandler(validate[T], validating)
	}
	// Each of the two leaves the other the options that only it can take.
	validating.Reinvoke = false
	mutating.Name, mutating.Subresources = "defaults", nil
	mutating.Operations = slices.DeleteFunc(mutating.Operations, func(op Operation) bool { return op == Delete })
	if len(mutating.Operations) == 0 && len(validating.Operations) > 0 {
		return newHandler(validate[T], validating)
	}
	first, err := newHandler(setDefaults[T], mutating)
	if err != nil {
		return nil, err
	}
	second, err := newHandler(validate[T], validating)
	if err != nil {
		return nil, err
	}
	second.hooks = append(first.hooks, second.hooks...)
	return second, nil
}

func setDefaults[T reconciler.Object](ctx context.Context, obj T) error {
	reconciler.Object(obj).(apis.Defaultable).SetDefaults(knativeContext(ctx, obj))
	return nil
}

func validate[T reconciler.Object](ctx context.Context, obj T) error {
	problems := reconciler.Object(obj).(apis.Validatable).Validate(knativeContext(ctx, obj))
	for _, warning := range problems.Filter(apis.WarningLevel).WrappedErrors() {
		Warnf(ctx, "%v", warning)
	}
	if problems = problems.Filter(apis.ErrorLevel); problems != nil {
		return Denyf("%w", problems)
	}
	return nil
}

// knativeContext describes the request in the terms of Knative's package apis.
func knativeContext[T reconciler.Object](ctx context.Context, obj T) context.Context {
	req := RequestFrom(ctx)
	ctx = apis.WithUserInfo(ctx, &req.User)
	if req.DryRun {
		ctx = apis.WithDryRun(ctx)
	}
	old, ok := Old(ctx, obj)
	switch {
	case req.Operation == Delete:
		return apis.WithinDelete(ctx)
	case !ok:
		return apis.WithinCreate(ctx)
	}
	// A default that is newer than the stored object must not look like a change to an immutable field.
	if defaultable, ok := reconciler.Object(old).(apis.Defaultable); ok && req.Subresource == "" {
		defaultable.SetDefaults(ctx)
	}
	if req.Subresource == "" || req.Subresource == scaleSubresource {
		return apis.WithinUpdate(ctx, old)
	}
	return apis.WithinSubResourceUpdate(ctx, old, req.Subresource)
}
