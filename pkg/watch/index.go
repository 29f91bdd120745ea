package watch

import (
	"cmp"
	"context"
	"errors"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Index finds objects by any of their fields, through [Lister.ListBy]. It holds no state, so declare it as a package
// variable. A cache builds it on first use, and has room for 32.
type Index[T reconciler.Object] struct {
	index *caches.FieldIndex
}

// NewIndex returns an index of the values that a function finds in each object. The function must depend on nothing
// but the object, and must not change it. The name shows in lists of dependencies.
func NewIndex[T reconciler.Object](name string, values func(T) []string) Index[T] {
	if values == nil {
		return Index[T]{}
	}
	return Index[T]{&caches.FieldIndex{Name: name, Values: func(obj kube.Object) []string { return values(obj.(T)) }}}
}

// ListBy returns the objects that have a value in an index, sorted by namespace and name. An empty namespace means all
// that are cached. Only a change to an object that has or had the value reconciles the key again.
func (l Lister[T]) ListBy(ctx context.Context, index Index[T], namespace, value string) ([]T, error) {
	if index.index == nil {
		return nil, errors.New("the index has no function: make it with watch.NewIndex")
	}
	return read(ctx, l.source, namespace, "", func(c *caches.Cache) ([]T, error) {
		found, err := caches.ListIndexed[T](ctx, l.view(c), loop.ReaderFrom(ctx), index.index, namespace, value)
		return found, cmp.Or(err, c.CheckScope(namespace, ""))
	})
}
