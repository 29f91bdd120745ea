package children

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	u.SetGroupVersionKind(kind)
	u.SetGeneration(obj.GetGeneration())
	u.SetCreationTimestamp(obj.GetCreationTimestamp())
	u.SetDeletionTimestamp(obj.GetDeletionTimestamp())
	v := reflect.ValueOf(obj).Elem()
	for _, field := range layoutOf(v.Type()).fields {
		part := v.Field(field.index)
		if field.name != "spec" && field.name != "status" || part.Kind() != reflect.Struct {
			continue
		}
		copied := reflect.New(part.Type())
		copied.Elem().Set(part)
		if template := copied.Elem().FieldByName("Template"); template.IsValid() {
			template.SetZero()
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(copied.Interface())
		if err != nil {
			return nil, err
		}
		u.Object[field.name] = content
	}
	return u, nil
}
