package children

import (
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// essence returns as much of an object as kstatus reads. Of a built-in kind that leaves out the data, the pod template
// and most metadata, which are nearly all that converting it would cost.
func essence(obj kube.Object, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if !kube.BuiltIn(obj) {
		whole, err := convert(obj, u, kind)
		u, _ = whole.(*unstructured.Unstructured)
		return u, err
	}
	w, v := writer{text: append(make([]byte, 0, 512), '{'), builtIn: true}, reflect.ValueOf(obj).Elem()
	for _, field := range layoutOf(v.Type()).fields {
		if field.name == "spec" || field.name == "status" {
			w.key(field.name)
			w.value(v.FieldByIndex(field.index), field.layout(), []string{"template", "jobTemplate", "selector", "ports"})
		}
	}
	if err := errors.Join(w.err, kjson.Unmarshal(append(w.text, '}'), &u.Object)); err != nil {
		return nil, err
	}
	u.SetGroupVersionKind(kind)
	u.SetGeneration(obj.GetGeneration())
	u.SetCreationTimestamp(obj.GetCreationTimestamp())
	u.SetDeletionTimestamp(obj.GetDeletionTimestamp())
	return u, nil
}

// inert reports whether an object is of a built-in kind with no status, such as ConfigMap, and so is ready once it exists.
func inert(obj kube.Object) bool {
	return kube.BuiltIn(obj) && !terminating(obj) &&
		!slices.ContainsFunc(layoutOf(reflect.TypeOf(obj).Elem()).fields, func(f fieldLayout) bool { return f.name == "status" })
}
