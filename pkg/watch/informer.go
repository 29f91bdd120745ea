package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Informer is a cache of any kind that needs no generated code. It goes wherever a generated informer does: into
// [For], or into controller.New. It outlasts a CRD that comes, goes and returns.
type Informer[T reconciler.Object] struct {
	sourced
}

type sourced = host.Sourced

// Typed returns an informer of a Go type that has a GetGroupVersionKind method, or is in client-go's scheme.
func Typed[T reconciler.Object](ctx context.Context, options ...Option) Informer[T] {
	kind, err := kube.KindOf(kube.New[T]())
	return open[T](ctx, kind, options, err)
}

// Unstructured returns an informer of whole objects of a kind.
func Unstructured(ctx context.Context, kind schema.GroupVersionKind, options ...Option) Informer[*unstructured.Unstructured] {
	return open[*unstructured.Unstructured](ctx, kind, options, nil)
}

// Metadata returns an informer that asks the server for metadata only. It drops kubectl's last-applied annotation,
// which would hold the whole object and so a Secret's data.
func Metadata(ctx context.Context, kind schema.GroupVersionKind, options ...Option) Informer[*metav1.PartialObjectMetadata] {
	return open[*metav1.PartialObjectMetadata](ctx, kind, options, nil)
}

// Duck returns an informer that reads a kind as a Go type with only the fields that many kinds share, such as Knative's
// duckv1.KResource, AddressableType or WithPod. Call it in a reconcile to follow a reference to any kind.
func Duck[T reconciler.Object](ctx context.Context, kind schema.GroupVersionKind, options ...Option) Informer[T] {
	duck := Option{func(s *settings) error {
		if kube.BuiltIn(s.Example) {
			return fmt.Errorf("%T is not a duck type: use watch.Typed", s.Example)
		}
		s.Duck = true
		return nil
	}}
	return open[T](ctx, kind, append([]Option{duck}, options...), nil)
}

func open[T reconciler.Object](ctx context.Context, kind schema.GroupVersionKind, options []Option, err error) Informer[T] {
	spec := &settings{caches.Spec{Kind: kind, Example: kube.New[T]()}, host.ScopeFrom(ctx)}
	if err == nil && (kind.Kind == "" || kind.Version == "") {
		err = errors.New("a kind needs a name and a version")
	}
	for _, option := range options {
		if option.apply != nil {
			err = errors.Join(err, option.apply(spec))
		}
	}
	if err != nil {
		err = fmt.Errorf("watching %s: %w", cmp.Or(kind.GroupKind().String(), fmt.Sprintf("%T", spec.Example)), err)
	}
	return Informer[T]{host.Open(ctx, &spec.Spec, err)}
}

// Lister exists so that the compiler can infer T, as it does for a generated informer. Its List always fails, because
// a read with no context could not be tracked: use [For].
func (Informer[T]) Lister() Items[T] { return unreadable[T]{} }

type unreadable[T reconciler.Object] struct{}

func (unreadable[T]) List(labels.Selector) ([]T, error) {
	return nil, errors.New("a read through Informer.Lister cannot be tracked: use watch.For(ctx, informer)")
}
