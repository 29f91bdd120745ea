package guard

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

type client[T any] interface {
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// store writes cluster-scoped objects of one kind. Package children would put a finalizer on the CRD that owned them.
type store[T reconciler.Object] struct {
	live     watch.Lister[T]
	client   client[T]
	upToDate func(want, live T) bool
}

func newStore[T reconciler.Object](ctx context.Context, client client[T], upToDate func(want, live T) bool) store[T] {
	return store[T]{watch.For(ctx, watch.Typed[T](ctx)), client, upToDate}
}

func (s store[T]) apply(ctx context.Context, want T) error {
	if live, err := s.live.Get(ctx, "", want.GetName()); err == nil && s.upToDate(want, live) {
		return nil
	}
	body, err := json.Marshal(want)
	if err == nil {
		_, err = s.client.Patch(ctx, want.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "trimtab-" + controllerName, Force: new(true)})
	}
	return err
}

func (s store[T]) remove(ctx context.Context, name string) error {
	_, err := s.live.Get(ctx, "", name)
	if err == nil {
		err = s.client.Delete(ctx, name, metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
