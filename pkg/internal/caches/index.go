package caches

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// multimap holds sets of dependencies, and no empty set.
type multimap[K comparable] map[K]dependencySet

// dependencySet keeps one member inline, since most objects have one reader.
type dependencySet struct {
	one  *dependency
	more map[*dependency]struct{}
}

func (s dependencySet) all(yield func(*dependency) bool) {
	if s.one != nil && !yield(s.one) {
		return
	}
	for d := range s.more {
		if !yield(d) {
			return
		}
	}
}

func (m multimap[K]) add(key K, d *dependency) multimap[K] {
	if m == nil {
		m = multimap[K]{}
	}
	s := m[key]
	switch {
	case s.one == nil:
		s.one = d
	case s.more == nil:
		s.more = map[*dependency]struct{}{d: {}}
	default:
		s.more[d] = struct{}{}
	}
	m[key] = s
	return m
}

func (m multimap[K]) remove(key K, d *dependency) {
	s := m[key]
	if delete(s.more, d); s.one == d {
		s.one = nil
	}
	if s.one == nil && len(s.more) == 0 {
		delete(m, key)
	} else {
		m[key] = s
	}
}

// readerIndex finds the dependencies that an event concerns. An event costs one look-up for each set of label keys
// that is selected on in its namespace, however many readers there are.
type readerIndex struct {
	byName multimap[cache.ObjectName]
	// byLabels is keyed by namespace, then by a shape's keys, then by their values.
	byLabels map[string]map[string]multimap[string]
	// byField is keyed by index, then by namespace and value.
	byField map[*FieldIndex]multimap[fieldValue]
	// refused holds the dependencies whose read failed because the cache was not filled.
	refused map[*dependency]struct{}
}

type fieldValue struct{ namespace, value string }

func (x *readerIndex) add(d *dependency) {
	if d.field != nil {
		if x.byField == nil {
			x.byField = map[*FieldIndex]multimap[fieldValue]{}
		}
		x.byField[d.field] = x.byField[d.field].add(fieldValue{d.name.Namespace, d.text}, d)
		return
	}
	if d.selection == nil {
		x.byName = x.byName.add(d.name, d)
		return
	}
	if x.byLabels == nil {
		x.byLabels = map[string]map[string]multimap[string]{}
	}
	shapes := x.byLabels[d.name.Namespace]
	if shapes == nil {
		shapes = map[string]multimap[string]{}
		x.byLabels[d.name.Namespace] = shapes
	}
	for _, value := range d.selection.values {
		shapes[d.selection.keys] = shapes[d.selection.keys].add(value, d)
	}
}

func (x *readerIndex) remove(d *dependency) {
	delete(x.refused, d)
	if d.field != nil {
		x.byField[d.field].remove(fieldValue{d.name.Namespace, d.text}, d)
		if len(x.byField[d.field]) == 0 {
			delete(x.byField, d.field)
		}
		return
	}
	if d.selection == nil {
		x.byName.remove(d.name, d)
		return
	}
	shapes := x.byLabels[d.name.Namespace]
	for _, value := range d.selection.values {
		shapes[d.selection.keys].remove(value, d)
	}
	if len(shapes[d.selection.keys]) == 0 {
		delete(shapes, d.selection.keys)
	}
	if len(shapes) == 0 {
		delete(x.byLabels, d.name.Namespace)
	}
}

// affected returns those who read the object by name, and those whose selector or index value it matches or matched.
func (x *readerIndex) affected(name cache.ObjectName, before, after kube.Object) []*dependency {
	var found []*dependency
	for d := range x.byName[name].all {
		found = append(found, d)
	}
	for index, byValue := range x.byField {
		for _, value := range index.valuesOf(before, after) {
			for _, namespace := range slices.Compact([]string{name.Namespace, ""}) {
				for d := range byValue[fieldValue{namespace, value}].all {
					found = append(found, d)
				}
			}
		}
	}
	if len(x.byLabels) == 0 {
		return found
	}
	was, is := labels.Set(labelsOf(before)), labels.Set(labelsOf(after))
	for _, namespace := range slices.Compact([]string{name.Namespace, ""}) {
		for keys, byValue := range x.byLabels[namespace] {
			if value, ok := valueOf(keys, is); ok && after != nil {
				for d := range byValue[value].all {
					if d.selection.selector.Matches(is) {
						found = append(found, d)
					}
				}
			}
			if value, ok := valueOf(keys, was); ok && before != nil {
				for d := range byValue[value].all {
					if d.selection.selector.Matches(was) && (after == nil || !d.selection.selector.Matches(is)) {
						found = append(found, d)
					}
				}
			}
		}
	}
	return found
}

func (x *readerIndex) all() []*dependency {
	var found []*dependency
	for _, set := range x.byName {
		for d := range set.all {
			found = append(found, d)
		}
	}
	for _, byValue := range x.byField {
		for _, set := range byValue {
			found = slices.AppendSeq(found, set.all)
		}
	}
	for _, shapes := range x.byLabels {
		for _, byValue := range shapes {
			for _, set := range byValue {
				for d := range set.all {
					found = append(found, d)
				}
			}
		}
	}
	return found
}
