package children

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// contentOf returns an object as JSON values, which may be shared with it. Of a built-in type it leaves out the
// managedFields, which would cost as much as all the rest.
func contentOf(obj kube.Object) (object, error) {
	if kube.BuiltIn(obj) {
		shallow := emptyLike(obj)
		reflect.ValueOf(shallow).Elem().Set(reflect.ValueOf(obj).Elem())
		shallow.SetManagedFields(nil)
		obj = shallow
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// convert returns obj in the Go type of like.
func convert(obj, like kube.Object, kind schema.GroupVersionKind) (kube.Object, error) {
	if reflect.TypeOf(obj) == reflect.TypeOf(like) {
		return obj, nil
	}
	converted := emptyLike(like)
	content, err := contentOf(obj)
	if u, ok := converted.(*unstructured.Unstructured); ok {
		u.Object = content
		u.SetGroupVersionKind(kind)
	} else if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, converted)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s does not fit %T: %w", kind.Kind, obj.GetName(), like, err)
	}
	return converted, nil
}
