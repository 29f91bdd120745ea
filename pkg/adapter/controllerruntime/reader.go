package controllerruntime

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// readable starts a cache on its first read, and waits until it is filled or known to be refused.
func (c *hostedCache) readable(ctx context.Context, s shape) (*informer, error) {
	i := c.opened(s)
	switch {
	case i != nil && i.cache.Synced():
		return i, nil
	case c.scope.Building():
		return nil, &cache.ErrCacheNotStarted{}
	case i == nil && c.watchedOnly:
		return nil, &cache.ErrResourceNotCached{GVK: s.kind}
	}
	i, err := c.open(ctx, s)
	if err != nil {
		return nil, err
	}
	for {
		if err := i.cache.AwaitFilled(ctx); !errors.Is(err, kube.ErrStale) {
			return i, err
		}
		patience, cancel := context.WithTimeout(ctx, time.Second)
		filled(patience, i.cache)
		cancel()
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func (c *hostedCache) Get(ctx context.Context, key client.ObjectKey, out client.Object, _ ...client.GetOption) error {
	s, err := c.shapeOf(out)
	if err != nil {
		return err
	}
	i, err := c.readable(ctx, s)
	if err != nil {
		return err
	}
	obj, err := i.cache.Get(ctx, nil, key.Namespace, key.Name)
	if apierrors.IsNotFound(err) {
		// A namespace is ignored for a cluster-scoped kind.
		if unscoped, ok := i.cache.Lookup("", key.Name); ok {
			obj, err = unscoped, nil
		}
	}
	if err != nil {
		return err
	}
	from, to := reflect.ValueOf(s.copy(obj)), reflect.ValueOf(out)
	if from.Type() != to.Type() {
		return errors.New("the cache holds " + from.Type().String() + ", not " + to.Type().String())
	}
	to.Elem().Set(from.Elem())
	return nil
}

func (s shape) copy(obj kube.Object) runtime.Object {
	out := obj.DeepCopyObject()
	out.GetObjectKind().SetGroupVersionKind(s.kind)
	return out
}

func (c *hostedCache) List(ctx context.Context, out client.ObjectList, options ...client.ListOption) error {
	chosen := (&client.ListOptions{}).ApplyOptions(options)
	if chosen.Continue != "" {
		return errors.New("the cache cannot continue a list")
	}
	kind, err := apiutil.GVKForObject(out, c.scheme)
	if err != nil {
		return err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	s, err := c.shapeLike(out, kind)
	if err != nil {
		return err
	}
	i, err := c.readable(ctx, s)
	if err != nil {
		return err
	}
	found, err := i.list(ctx, chosen)
	if err != nil {
		return err
	}
	if chosen.Limit > 0 && int64(len(found)) > chosen.Limit {
		found = found[:chosen.Limit]
	}
	items := make([]runtime.Object, len(found))
	for n, obj := range found {
		items[n] = s.copy(obj)
	}
	// As in controller-runtime, so that a caller who pages gets an error and not a short list.
	out.SetContinue("continue-not-supported")
	return meta.SetList(out, items)
}

func (i *informer) list(ctx context.Context, options *client.ListOptions) ([]kube.Object, error) {
	selector := options.LabelSelector
	if selector == nil {
		selector = labels.Everything()
	}
	if options.FieldSelector == nil || options.FieldSelector.Empty() {
		return caches.List[kube.Object](ctx, i.cache, nil, options.Namespace, selector)
	}
	// Nothing has an empty name, so this fails otherwise only if the cache cannot speak for the namespace.
	if _, err := i.cache.Get(ctx, nil, options.Namespace, ""); !apierrors.IsNotFound(err) {
		return nil, err
	}
	found, err := i.byFields(options.Namespace, options.FieldSelector)
	return slices.DeleteFunc(found, func(obj kube.Object) bool { return !selector.Matches(labels.Set(obj.GetLabels())) }), err
}
