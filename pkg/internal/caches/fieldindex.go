package caches

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// maxFieldIndexes bounds the indexes of one cache, which last as long as it does.
const maxFieldIndexes = 32

// FieldIndex finds objects by values that are computed from them. Its address is its identity.
type FieldIndex struct {
	Name   string
	Values func(kube.Object) []string
}

// ListIndexed returns the shared objects that have a value in an index, sorted by namespace and name. An empty namespace
// means all. The reader depends on whatever has that value now or later.
func ListIndexed[T kube.Object](ctx context.Context, v View, r *Reader, index *FieldIndex, namespace, value string) ([]T, error) {
	c := v.Cache
	d := r.depend(query{cache: c, filter: v.Filter, name: cache.ObjectName{Namespace: namespace}, list: true, field: index, text: value}, nil)
	if err := c.readable(ctx, d, namespace); err != nil {
		return nil, err
	}
	if err := c.lockComplete(ctx, ""); err != nil {
		return nil, err
	}
	defer c.unlockComplete()
	var found []T
	for _, p := range c.parts {
		name, err := p.fieldIndex(index)
		if err != nil {
			return nil, err
		}
		items, err := p.informer.GetIndexer().ByIndex(name, namespace+separator+value)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			found = append(found, item.(T))
		}
	}
	sortByName(found)
	return found, nil
}

// fieldIndex names the informer's index, adding it on first use. It has each value with and without its namespace.
func (p *part) fieldIndex(index *FieldIndex) (string, error) {
	p.indexMu.Lock()
	defer p.indexMu.Unlock()
	if name, ok := p.fieldIndexes[index]; ok {
		return name, nil
	}
	if len(p.fieldIndexes) == maxFieldIndexes {
		return "", fmt.Errorf("cannot add the index %s: the cache of %s already has %d; create each index once, not in a reconcile",
			index.Name, p.cache.Name(), maxFieldIndexes)
	}
	name := fmt.Sprintf("field:%p", index)
	err := p.informer.AddIndexers(cache.Indexers{name: func(item any) (keys []string, _ error) {
		obj := item.(kube.Object)
		for _, value := range index.Values(obj) {
			keys = append(keys, separator+value)
			if namespace := obj.GetNamespace(); namespace != "" {
				keys = append(keys, namespace+separator+value)
			}
		}
		return keys, nil
	}})
	if err != nil {
		return "", fmt.Errorf("adding the index %s: %w", index.Name, err)
	}
	if p.fieldIndexes == nil {
		p.fieldIndexes = map[*FieldIndex]string{}
	}
	p.fieldIndexes[index] = name
	return name, nil
}

// valuesOf returns the values of any of the objects, each once.
func (x *FieldIndex) valuesOf(objects ...kube.Object) (values []string) {
	for _, obj := range objects {
		if obj != nil {
			values = append(values, x.Values(obj)...)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
