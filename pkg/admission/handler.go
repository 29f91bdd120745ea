package admission

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/webhook"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Handler is an admission webhook. [Mutate], [Validate] and [FromMethods] make one, for [Define].
type Handler struct {
	// example is an empty object of the handler's type.
	example runtime.Object
	hooks   []webhook.Hook
}

// Mutate makes a handler that changes objects in place. It may see an object that it has already changed, so it
// should be idempotent. The function is called concurrently.
func Mutate[T reconciler.Object](mutate func(ctx context.Context, obj T) error, options ...Option) (*Handler, error) {
	return newHandler(mutate, hookOf(true, options))
}

// Validate makes a handler that admits or denies objects, after all mutation. On a delete it gets the object that
// is to be deleted, and on a write to the scale subresource the whole object as it would become. Changes to the object
// are dropped. The function is called concurrently.
func Validate[T reconciler.Object](validate func(ctx context.Context, obj T) error, options ...Option) (*Handler, error) {
	return newHandler(validate, hookOf(false, options))
}

func hookOf(mutating bool, options []Option) webhook.Hook {
	hook := webhook.Hook{Mutating: mutating}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&hook)
		}
	}
	return hook
}

func newHandler[T reconciler.Object](fn func(context.Context, T) error, hook webhook.Hook) (*Handler, error) {
	objectType := reflect.TypeFor[T]()
	if objectType.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("admission handler for %v: the type must be a pointer to a struct", objectType)
	}
	if fn != nil {
		hook.Admit = typed[T]{fn: fn, mutating: hook.Mutating, wholeObjects: len(hook.Rules) == 0}.admit
	}
	example := kube.New[T]()
	if err := errors.Join(hook.Validate(), checkTargets(&hook, example)); err != nil {
		return nil, fmt.Errorf("admission handler for %v: %w", objectType, err)
	}
	return &Handler{example, []webhook.Hook{hook}}, nil
}

// checkTargets refuses options that would register the handler for requests that it cannot read, or for none.
func checkTargets(hook *webhook.Hook, example runtime.Object) error {
	_, unstructured := example.(runtime.Unstructured)
	_, metadataOnly := example.(*metav1.PartialObjectMetadata)
	scale := slices.Contains(hook.Subresources, scaleSubresource)
	switch {
	case len(hook.Rules) > 0 && len(hook.Kinds)+len(hook.Subresources) > 0:
		return errors.New("admission.Resource cannot be combined with Kind or Subresources")
	case len(hook.Rules)+len(hook.Kinds) == 0 && (unstructured || metadataOnly):
		return errors.New("the type does not tell its kind: pass admission.Kind")
	case scale && hook.Mutating:
		return errors.New("a write to scale can change only the replicas: mutate an *autoscalingv1.Scale, with admission.Resource")
	case scale && hook.ObjectSelector != nil:
		return errors.New("a Scale has no labels, so ObjectSelector would let every write to scale through: check the labels in the handler")
	}
	for _, name := range hook.Subresources {
		if !slices.Contains(wholeSubresources, name) {
			return fmt.Errorf("the subresource %q is not one of %v: name it with admission.Resource, and take the type that it is sent", name, wholeSubresources)
		}
	}
	return nil
}

// resolve fills in the defaults that depend on the kind, which a table may know only from its scheme.
func (h *Handler) resolve(kindOf func(runtime.Object) (schema.GroupVersionKind, error)) ([]webhook.Hook, error) {
	hooks := slices.Clone(h.hooks)
	for i := range hooks {
		hook := &hooks[i]
		if len(hook.Kinds)+len(hook.Rules) == 0 {
			kind, err := kindOf(h.example)
			if err != nil {
				return nil, err
			}
			hook.Kinds = []schema.GroupVersionKind{kind}
		}
		if hook.Subresources == nil && validatesScale(hook) {
			hook.Subresources = []string{scaleSubresource}
		}
	}
	return hooks, nil
}
