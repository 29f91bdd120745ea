package controllerruntime

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// indexName keeps apart the indexes of controllers that share an informer.
func (c *hostedCache) indexName(field string) string { return "field:" + c.scope.Name + ":" + field }

func (c *hostedCache) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	s, err := c.shapeOf(obj)
	if err != nil {
		return err
	}
	name := c.indexName(field)
	// Each value is filed under its namespace, and under none for lists across namespaces.
	index := func(item any) (keys []string, _ error) {
		obj := item.(client.Object)
		for _, value := range extract(obj) {
			keys = append(keys, "/"+value, obj.GetNamespace()+"/"+value)
		}
		return keys, nil
	}
	if !c.scope.Building() {
		return c.addIndexes(ctx, s, toolscache.Indexers{name: index})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.indexed[s][name] != nil {
		return fmt.Errorf("the field %s of %s is indexed twice", field, s.kind.Kind)
	}
	if c.indexed[s] == nil {
		c.indexed[s] = toolscache.Indexers{}
	}
	c.indexed[s][name] = index
	return nil
}

func (c *hostedCache) openIndexed(ctx context.Context) error {
	c.mu.Lock()
	indexed := c.indexed
	c.mu.Unlock()
	for s, indexers := range indexed {
		if err := c.addIndexes(ctx, s, indexers); err != nil {
			return err
		}
	}
	return nil
}

func (c *hostedCache) addIndexes(ctx context.Context, s shape, indexers toolscache.Indexers) error {
	i, err := c.watch(ctx, s)
	if err != nil {
		return err
	}
	return i.AddIndexers(indexers)
}

// byFields returns the shared objects that match a selector with at least one term, sorted.
func (i *informer) byFields(namespace string, selector fields.Selector) ([]kube.Object, error) {
	terms := selector.Requirements()
	matches := map[toolscache.ObjectName]int{}
	var found []kube.Object
	for _, term := range terms {
		if term.Operator != selection.Equals && term.Operator != selection.DoubleEquals {
			return nil, fmt.Errorf("the cache matches fields only exactly, unlike %q", selector)
		}
		for _, part := range i.cache.Informers() {
			items, err := part.GetIndexer().ByIndex(i.owner.indexName(term.Field), namespace+"/"+term.Value)
			if err != nil {
				return nil, fmt.Errorf("the field %s of %s has no index: call IndexField in the setup of %s", term.Field, i.cache.Name(), i.owner.scope.Name)
			}
			for _, item := range items {
				obj := item.(kube.Object)
				name := toolscache.MetaObjectToName(obj)
				if matches[name]++; matches[name] == len(terms) {
					found = append(found, obj)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b kube.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return found, nil
}
