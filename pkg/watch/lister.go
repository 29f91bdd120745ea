package watch

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Source is a generated informer, or an [Informer]. Its lister's type L lets the compiler infer the object's.
// No other implementation is accepted.
type Source[L any] interface {
	Lister() L
}

// Items is the method that every generated lister has.
type Items[T reconciler.Object] interface {
	List(labels.Selector) ([]T, error)
}

// Lister reads one kind from a cache, and tracks what it reads for the reconcile that ctx belongs to. With any other
// context, such as an admission handler's, it only reads.
type Lister[T reconciler.Object] struct {
	source *host.Source
	filter *caches.Filter
	group  *caches.Group
}

func (l Lister[T]) view(c *caches.Cache) caches.View {
	return caches.View{Cache: c, Filter: l.filter, Group: l.group}
}

// For returns a lister over an informer. A mistake in either fails the constructor, and every read.
func For[T reconciler.Object, L Items[T]](ctx context.Context, informer Source[L]) Lister[T] {
	source := host.SourceOf(ctx, informer)
	source.KeepAll()
	return Lister[T]{source: source}
}

// Get returns an object, or an error that satisfies errors.IsNotFound. The namespace of a cluster-scoped one is "". A
// namespace that does not suit the kind's scope is another error, since the object may well exist.
func (l Lister[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	return read(ctx, l.source, namespace, name, func(c *caches.Cache) (T, error) {
		found, err := l.view(c).Get(ctx, loop.ReaderFrom(ctx), namespace, name)
		if err != nil && apierrors.IsNotFound(err) {
			err = cmp.Or(c.CheckScope(namespace, name), err)
		}
		obj, _ := found.(T)
		return obj, err
	})
}

// List returns the objects that match, sorted by namespace and name. An empty namespace means all that are cached, and
// is the only one for a cluster-scoped kind. A nil selector matches everything.
func (l Lister[T]) List(ctx context.Context, namespace string, selector labels.Selector) ([]T, error) {
	if selector == nil {
		selector = labels.Everything()
	}
	return read(ctx, l.source, namespace, "", func(c *caches.Cache) ([]T, error) {
		found, err := caches.ListView[T](ctx, l.view(c), loop.ReaderFrom(ctx), namespace, selector)
		return found, cmp.Or(err, c.CheckScope(namespace, ""))
	})
}

// read calls f once the cache shows the writes that controller.ConsistentReads promises.
func read[R any](ctx context.Context, source *host.Source, namespace, name string, f func(*caches.Cache) (R, error)) (R, error) {
	return host.Read(source, func(c *caches.Cache) (none R, _ error) {
		if err := loop.AwaitWrites(ctx, c, namespace, name); err != nil {
			return none, err
		}
		return f(c)
	})
}

// OnChange calls f for every later change, the first list included, for state that is kept outside any reconcile.
// before is nil for a new object, and after for a deleted one. f must not block. Call OnChange in a constructor.
func (l Lister[T]) OnChange(f func(before, after T)) {
	if c, err := l.source.Cache(); err == nil {
		c.Subscribe(func(e caches.Event) {
			before, _ := e.Old.(T)
			after, _ := e.New.(T)
			if !e.Resync {
				f(before, after)
			}
		})
	}
}
