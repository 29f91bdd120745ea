package caches

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// Filter says which updates of an object matter to a reader. Its address is its identity.
type Filter struct {
	Matters func(before, after kube.Object) bool
}

// View is a cache as one lister reads it. With a nil Filter, every update matters.
type View struct {
	Cache  *Cache
	Filter *Filter
	// Group, if set, tracks the lists by labels, with no filter.
	Group *Group
}

// listQuery identifies the dependency of a list by labels.
func (v View) listQuery(namespace, selector string) query {
	q := query{cache: v.Cache, filter: v.Filter, name: cache.ObjectName{Namespace: namespace}, list: true, text: selector}
	if v.Group != nil {
		q.signal, q.cache, q.filter = &v.Group.signal, nil, nil
	}
	return q
}

// Update reports whether the event leaves the same object in being, and does not begin its deletion. Other events
// are never filtered out.
func (e Event) Update() bool {
	return e.Old != nil && e.New != nil && e.Old.GetUID() == e.New.GetUID() &&
		(e.Old.GetDeletionTimestamp() == nil) == (e.New.GetDeletionTimestamp() == nil)
}

// withoutFiltered drops the dependencies whose filter rejects the event, unless the object joins or leaves their list.
func withoutFiltered(affected []*dependency, e Event) []*dependency {
	var last *Filter
	var matters bool
	return slices.DeleteFunc(affected, func(d *dependency) bool {
		if d.filter == nil || !e.Update() {
			return false
		}
		if d.filter != last {
			last, matters = d.filter, d.filter.Matters(e.Old, e.New)
		}
		return !matters && d.includes(e.Old) == d.includes(e.New)
	})
}

// includes reports whether the read would return an object of the right name or namespace.
func (d *dependency) includes(obj kube.Object) bool {
	switch {
	case d.field != nil:
		return slices.Contains(d.field.Values(obj), d.text)
	case d.selection != nil:
		return d.selection.selector.Matches(labels.Set(obj.GetLabels()))
	}
	return true
}
