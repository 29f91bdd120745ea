package controller

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trimtab-dev/trimtab/pkg/internal/jsonfields"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// statusField is the index of the field that a Go type serialises as its status. It is nil for a type that has none,
// and for Unstructured.
type statusField []int

func findStatus(example kube.Object) statusField {
	return jsonfields.Index(reflect.TypeOf(example).Elem(), "status")
}

// of returns an object's status in a form that can be compared and serialised, or nil.
func (f statusField) of(obj kube.Object) any {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u.Object["status"]
	}
	if f == nil {
		return nil
	}
	status, err := reflect.ValueOf(obj).Elem().FieldByIndexErr(f)
	if err != nil {
		return nil // It lies behind an embedded pointer that is nil.
	}
	return status.Addr().Interface()
}

// differs can be wrong only by saying yes, for statuses that serialise alike.
func (f statusField) differs(a, b kube.Object) bool {
	was, is := f.of(a), f.of(b)
	return !reflect.DeepEqual(was, is) && !semanticallyEqual(was, is)
}

// semanticallyEqual says no where the comparison cannot tell, which it reports by panicking at an unexported field.
func semanticallyEqual(a, b any) (equal bool) {
	defer func() { _ = recover() }()
	return equality.Semantic.DeepEqual(a, b)
}

// patch returns the merge patch from one status to another, or nil if they serialise alike. Fields that the Go type does
// not know are left alone, except in a list that changed. With whole set, unchanged zeros are sent too: one that the
// schema requires reads the same as one that the server does not have yet.
func (f statusField) patch(before, after kube.Object, whole bool) (jsonObject, error) {
	var trees [2]jsonObject
	for i, obj := range []kube.Object{before, after} {
		text, err := marshalStatus(f.of(obj))
		if err != nil {
			return nil, err
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&trees[i]) != nil {
			return nil, errors.New("it is not a JSON object")
		}
	}
	if patch, changed := mergePatch(trees[0], trees[1], whole); changed {
		return patch, nil
	}
	return nil, nil
}

type jsonObject = map[string]any

// mergePatch returns what differs. With zeros set it adds the unchanged zero values, and the objects around them, which
// jsonpatch.CreateMergePatch cannot.
func mergePatch(was, is jsonObject, zeros bool) (patch jsonObject, changed bool) {
	patch = jsonObject{}
	for name := range was {
		if _, kept := is[name]; !kept {
			patch[name], changed = nil, true
		}
	}
	for name, value := range is {
		old, had := was[name]
		oldFields, wasObject := old.(jsonObject)
		fields, isObject := value.(jsonObject)
		switch {
		case wasObject && isObject:
			if inner, differs := mergePatch(oldFields, fields, zeros); differs || zeros {
				patch[name], changed = inner, changed || differs
			}
		case !had || !reflect.DeepEqual(old, value):
			patch[name], changed = value, true
		case zeros && isZero(value):
			patch[name] = value
		}
	}
	return patch, changed
}

func isZero(value any) bool {
	if list, ok := value.([]any); ok {
		return len(list) == 0
	}
	return value == "" || value == false || value == json.Number("0")
}

var generations = regexp.MustCompile(`"observedGeneration":\d+`)

func (f statusField) sameButGenerations(a, b kube.Object) bool {
	was, errA := marshalStatus(f.of(a))
	is, errB := marshalStatus(f.of(b))
	return errA == nil && errB == nil && bytes.Equal(generations.ReplaceAll(was, nil), generations.ReplaceAll(is, nil))
}

func marshalStatus(status any) ([]byte, error) {
	data, err := json.Marshal(status)
	if string(data) == "null" {
		return []byte("{}"), nil
	}
	return data, err
}
