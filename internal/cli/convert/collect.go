package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
)

// collect decides which documents are written.
func (in *input) collect(allowLossy bool) (Result, error) {
	type origin struct {
		source *source
		object *unstructured.Unstructured
		shared bool
	}
	var (
		result     = Result{Outcomes: map[Outcome]int{}}
		made       = map[identity]origin{}
		written    = map[identity]bool{}
		duplicates []error
	)
	for _, s := range in.sources {
		objects, err := s.finish()
		if err != nil {
			return Result{}, err
		}
		outcome := s.outcome(allowLossy)
		for i, object := range objects {
			id, shared := identityOf(object), !s.unchanged && i >= len(s.objects)
			first, taken := made[id]
			repeat := shared && first.shared && reflect.DeepEqual(first.object, object)
			if taken && !repeat && id.name != "" {
				duplicates = append(duplicates, s.root.doc.Errorf(nil, "duplicate name: %s makes %s %s, and so does %s at %s:%d",
					s, id.Kind, id.name, first.source, first.source.root.doc.File, first.source.root.doc.Line))
			}
			made[id] = origin{s, object, shared}
			if outcome != LeftOut && (!repeat || !written[id]) {
				written[id] = true
				result.Objects = append(result.Objects, object)
			}
		}
		result.Outcomes[outcome]++
		result.Findings = append(result.Findings, s.findings...)
	}
	if err := errors.Join(duplicates...); err != nil {
		return Result{}, err
	}
	slices.SortStableFunc(result.Objects, compareObjects)
	return result, nil
}

// finish returns a document's objects, the shared ones last, and refuses it if the API server would refuse one.
func (s *source) finish() ([]*unstructured.Unstructured, error) {
	if s.unchanged {
		return []*unstructured.Unstructured{s.root.doc.Unstructured()}, nil
	}
	if s.has(Refused) {
		return nil, nil
	}
	var objects []*unstructured.Unstructured
	for _, typed := range slices.Concat(s.objects, s.shared) {
		object, err := untyped(typed)
		if err != nil {
			return nil, fmt.Errorf("encoding what %s converts to: %w", s, err)
		}
		if err := s.validate(object); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func untyped(typed runtime.Object) (*unstructured.Unstructured, error) {
	typed.GetObjectKind().SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(reflect.TypeOf(typed).Elem().Name()))
	data, err := json.Marshal(typed)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	return object, object.UnmarshalJSON(data)
}

// outcome puts the findings in order, and ends them with why a document that could be written is not.
func (s *source) outcome(allowLossy bool) Outcome {
	for _, needed := range s.needs {
		if needed.has(Safeguard) {
			s.root.report(Safeguard, "uses %s, which loses a safeguard", needed)
		}
	}
	slices.SortStableFunc(s.findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	switch {
	case s.has(Refused):
		return LeftOut
	case s.has(Safeguard) && !allowLossy:
		s.root.report(Refused, "left out, since it would lose a safeguard; --allow-lossy writes it anyway")
		return LeftOut
	case s.has(Safeguard) || s.has(Lost):
		return Lossy
	}
	return Clean
}
