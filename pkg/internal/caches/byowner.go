package caches

import (
	"context"
	"slices"
	"sort"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// ownerIndexer is an indexer of children that also keeps each owner's in order. Every reconcile reads them, and
// client-go's own index would take a map for each owner, and a look-up for each child and a sort for each read.
//
// It changes before the indexer does, so a read shows whatever a [Barrier] has seen. Only one goroutine at a time may write.
type ownerIndexer struct {
	cache.Indexer
	label string

	mu sync.RWMutex
	// children is keyed by the label's value, and has no empty list.
	children map[string][]kube.Object
}

func (x *ownerIndexer) Add(item any) error { return x.Update(item) }

func (x *ownerIndexer) Update(item any) error {
	obj := item.(kube.Object)
	owner := obj.GetLabels()[x.label]
	x.mu.Lock()
	list := x.children[owner]
	if i, found := slices.BinarySearchFunc(list, obj, compareNames); found {
		list[i] = obj
	} else {
		x.remove(obj)
		x.children[owner] = slices.Insert(list, i, obj)
	}
	x.mu.Unlock()
	return x.Indexer.Update(obj)
}

func (x *ownerIndexer) Delete(item any) error {
	x.mu.Lock()
	x.remove(item.(kube.Object))
	x.mu.Unlock()
	return x.Indexer.Delete(item)
}

// remove goes by the held object of that name, whose label may differ.
func (x *ownerIndexer) remove(obj kube.Object) {
	held, ok, _ := x.Get(obj)
	if !ok {
		return
	}
	owner := held.(kube.Object).GetLabels()[x.label]
	list := x.children[owner]
	if i, _ := slices.BinarySearchFunc(list, obj, compareNames); len(list) > 1 {
		x.children[owner] = slices.Delete(list, i, i+1)
	} else {
		delete(x.children, owner)
	}
}

func (x *ownerIndexer) Replace(items []any, version string) error {
	children := map[string][]kube.Object{}
	for _, item := range items {
		obj := item.(kube.Object)
		owner := obj.GetLabels()[x.label]
		children[owner] = append(children[owner], obj)
	}
	for _, list := range children {
		sortByName(list)
	}
	x.mu.Lock()
	x.children = children
	x.mu.Unlock()
	return x.Indexer.Replace(items, version)
}

// of returns an owner's children in a namespace. An empty namespace means all.
func (x *ownerIndexer) of(owner, namespace string) []kube.Object {
	x.mu.RLock()
	defer x.mu.RUnlock()
	list := x.children[owner]
	if namespace != "" {
		list = list[sort.Search(len(list), func(i int) bool { return list[i].GetNamespace() >= namespace }):]
		list = list[:sort.Search(len(list), func(i int) bool { return list[i].GetNamespace() > namespace })]
	}
	return slices.Clone(list)
}

// ChildrenOf returns the shared objects that have an owner's UID in their label, sorted by namespace and name. An empty
// namespace means all. r depends on whatever has it now or later. The cache must be one of [Children].
func (c *Cache) ChildrenOf(ctx context.Context, r *Reader, namespace string, owner types.UID) ([]kube.Object, error) {
	d := r.depend(query{cache: c, name: cache.ObjectName{Namespace: namespace}, list: true, field: c.byOwner, text: string(owner)}, nil)
	if err := c.readable(ctx, d, namespace); err != nil {
		return nil, err
	}
	if err := c.lockComplete(ctx, string(owner)); err != nil {
		return nil, err
	}
	defer c.unlockComplete()
	return c.parts[0].store.byOwner.of(string(owner), namespace), nil
}
