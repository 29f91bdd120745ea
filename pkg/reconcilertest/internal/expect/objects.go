// Package expect checks a row's expectations: of objects, of golden files, of what happened and of metrics.
package expect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/cluster"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/objects"
)

type (
	object   = objects.Object
	document = objects.Document
)

// Matcher compares the objects of a run's clusters with those that the row names.
type Matcher struct {
	Context  context.Context
	Clusters *cluster.Set
	Editor   *cluster.Editor
	Kinds    objects.Kinds
}

// candidates returns the objects that a document may mean: the one of its name, or with none all of its kind.
func (m Matcher) candidates(d document) ([]*object, error) {
	c := m.Clusters.Admin(d.Cluster, "")
	if d.GetName() == "" {
		return c.List(m.Context, d.GroupVersionKind(), m.Editor.Place(d).GetNamespace())
	}
	live, err := c.Find(m.Context, d.Object)
	if live == nil {
		return nil, err
	}
	return []*object{live}, nil
}

// sides returns the two values that decide whether an object is as wanted, and that a diff shows.
func (m Matcher) sides(d document, live *object) (want, got any) {
	if d.Exact {
		wanted := m.Editor.Resolved(m.Editor.Place(d))
		if d.GetName() == "" {
			wanted.SetName(live.GetName())
		}
		mask := m.Clusters.Mask()
		return withoutEmpty(mask.Apply(wanted)), withoutEmpty(mask.Apply(live))
	}
	want = m.Editor.Translated(d.Given)
	if mapping, ok := m.Clusters.Get(d.Cluster).Mapping(d.GroupVersionKind()); ok && !mapping.Namespaced {
		unstructured.RemoveNestedField(want.(map[string]any), "metadata", "namespace")
	}
	if metadata, ok := want.(map[string]any)["metadata"].(map[string]any); ok && len(metadata) == 0 {
		delete(want.(map[string]any), "metadata")
	}
	return want, compare.Project(want, live.Object)
}

// withoutEmpty drops the nulls and empty structs by which a Go value differs from the same object in YAML.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if fields, ok := withoutEmpty(field).(map[string]any); field == nil || ok && len(fields) == 0 {
				delete(value, name)
			}
		}
	case []any:
		for _, item := range value {
			withoutEmpty(item)
		}
	}
	return value
}

func (m Matcher) fits(d document, live *object) bool {
	want, got := m.sides(d, live)
	return compare.Has(want, got) && (!d.Exact || compare.Has(got, want))
}

// Has returns an error unless each document has an object of its own that fits it.
func (m Matcher) Has(docs []document) error {
	var all []*object
	var places []objects.ID
	options := make([][]int, len(docs))
	for i, d := range docs {
		found, err := m.candidates(d)
		if err != nil {
			return err
		}
		for _, live := range found {
			at := slices.Index(places, objects.Identify(d.Cluster, live))
			// Naming an object twice asks for both sets of fields, and not for two objects.
			if at < 0 || d.GetName() != "" {
				at, all, places = len(all), append(all, live), append(places, objects.Identify(d.Cluster, live))
			}
			options[i] = append(options[i], at)
		}
	}
	partners := compare.Pair(len(docs), len(all), func(w, g int) bool { return slices.Contains(options[w], g) && m.fits(docs[w], all[g]) })
	var errs []error
	for i, d := range docs {
		if partners[i] >= 0 {
			continue
		}
		switch spare := slices.IndexFunc(options[i], func(g int) bool { return !slices.Contains(partners, g) }); {
		case spare >= 0:
			live := all[options[i][spare]]
			errs = append(errs, fmt.Errorf("%s differs (-want +got):\n%s", objects.Identify(d.Cluster, live), compare.Objects(m.sides(d, live))))
		case len(options[i]) > 0:
			errs = append(errs, fmt.Errorf("one more %s is wanted than the %d that exist", m.Editor.Place(d), len(options[i])))
		default:
			errs = append(errs, fmt.Errorf("%s does not exist", m.Editor.Place(d)))
		}
	}
	return errors.Join(errs...)
}

// Absent returns an error if an object fits a document, or if none ever could.
func (m Matcher) Absent(docs []document) error {
	var errs []error
	for _, d := range docs {
		found, err := m.candidates(d)
		errs = append(errs, err, m.checkKind(d), m.checkFields(d))
		for _, live := range found {
			if d.GetName() != "" || m.fits(d, live) {
				errs = append(errs, fmt.Errorf("%s exists, and should not", objects.Identify(d.Cluster, live)))
			}
		}
	}
	return errors.Join(errs...)
}
