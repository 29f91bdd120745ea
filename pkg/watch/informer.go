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

func open[T reconciler.Object](ctx context.Context, kind schema.GroupVersionKind, options []Option, err error) Informer[T] {
	spec := &caches.Spec{Kind: kind, Example: kube.New[T]()}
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
	return Informer[T]{host.Open(ctx, spec, err)}
}

// Lister reads without tracking, as a generated informer's does. In a reconcile, use [For].
func (i Informer[T]) Lister() Items[T] {
	return untracked[T]{For(context.Background(), i)}
}

type untracked[T reconciler.Object] struct{ lister Lister[T] }

func (u untracked[T]) List(selector labels.Selector) ([]T, error) {
	return u.lister.List(context.Background(), metav1.NamespaceAll, selector)
}
