package apply

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/internal/jsonfields"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

type object = fields.Object

// Content returns an object as JSON values, which may be shared with it. Of a built-in type it leaves out the
// managedFields, which would cost as much as all the rest.
func Content(obj kube.Object) (fields.Object, error) {
	if kube.BuiltIn(obj) && len(obj.GetManagedFields()) > 0 {
		obj = shallowCopy(obj)
		obj.SetManagedFields(nil)
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// appliedContent is [Content] that may lack what no apply sets. Each timestamp there would take a round trip through JSON.
func appliedContent(live kube.Object, resource kube.Resource) (fields.Object, error) {
	if kube.BuiltIn(live) {
		live = shallowCopy(live)
		live.SetManagedFields(nil)
		live.SetCreationTimestamp(metav1.Time{})
		if status := reflect.ValueOf(live).Elem().FieldByName("Status"); resource.Status && status.IsValid() {
			status.SetZero()
		}
	}
	return Content(live)
}

func shallowCopy(obj kube.Object) kube.Object {
	shallow := client.EmptyLike(obj)
	reflect.ValueOf(shallow).Elem().Set(reflect.ValueOf(obj).Elem())
	return shallow
}

// Convert returns obj in the Go type of like.
func Convert(obj, like kube.Object, kind schema.GroupVersionKind) (kube.Object, error) {
	if reflect.TypeOf(obj) == reflect.TypeOf(like) {
		return obj, nil
	}
	converted := client.EmptyLike(like)
	content, err := Content(obj)
	if u, ok := converted.(*unstructured.Unstructured); ok {
		u.Object = content
		u.SetGroupVersionKind(kind)
	} else if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, converted)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot convert %s %s to %T: %w", kind.Kind, obj.GetName(), like, err)
	}
	return converted, nil
}

// setFields returns a copy of the fields that an author has set.
func setFields(obj kube.Object, kind schema.GroupVersionKind) (content object, err error) {
	u, isUnstructured := obj.(runtime.Unstructured)
	switch {
	case kube.BuiltIn(obj):
		content, err = Content(obj)
	case isUnstructured:
		content, err = copyContent(u.UnstructuredContent())
	default:
		content, err = throughJSON(obj)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot encode it as JSON: %w", err)
	case !isUnstructured:
		dropUnset(reflect.ValueOf(obj), content, kube.BuiltIn(obj))
	case scheme.Scheme.Recognizes(kind):
		// Templates leave nulls behind, and only in a custom resource can one be a value.
		dropNulls(content, "", func(string) bool { return true })
	}
	return content, nil
}

func copyContent(content object) (object, error) {
	if _, plain := fields.Hash(content); plain {
		return runtime.DeepCopyJSON(content), nil
	}
	return throughJSON(content)
}

func throughJSON[T any](value T) (content object, err error) {
	text, err := json.Marshal(value)
	if err == nil {
		err = kjson.Unmarshal(text, &content)
	}
	return content, err
}

// structFields maps each reflect.Type to its []jsonfields.Field, which are none if it encodes itself.
var structFields sync.Map

func fieldsOf(t reflect.Type) []jsonfields.Field {
	known, ok := structFields.Load(t)
	if !ok {
		var all []jsonfields.Field
		if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
			all = jsonfields.Of(t)
		}
		known, _ = structFields.LoadOrStore(t, all)
	}
	return known.([]jsonfields.Field)
}

// dropUnset removes from the JSON form of v what Go gives a field that was never set, and omitempty does not omit.
// Applying that would make the field ours: a targetPort of 0, say, which the server defaults, or an empty struct that
// another fills. A pointer is always meant, and so is a value that its type does not make optional. In a built-in kind
// an empty string never is, since the server cannot tell it from none.
func dropUnset(v reflect.Value, content any, builtIn bool) {
	switch content := content.(type) {
	case []any:
		if v = reflect.Indirect(v); v.Kind() == reflect.Slice && v.Len() == len(content) {
			for i, item := range content {
				dropUnset(v.Index(i), item, builtIn)
			}
		}
	case object:
		if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
			dropUnsetFields(v, content, builtIn)
		} else if v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String && v.Type().Elem().Kind() != reflect.String {
			for key, item := range v.Seq2() {
				if content[key.String()] == nil && item.Type() == reflect.TypeFor[[]byte]() {
					content[key.String()] = "" // A key with no bytes is still a key.
				}
				dropUnset(item, content[key.String()], builtIn)
			}
		}
	}
}

func dropUnsetFields(v reflect.Value, content object, builtIn bool) {
	all := fieldsOf(v.Type())
	for i := range all {
		f := &all[i]
		value, present := content[f.Key]
		if !present {
			continue
		}
		field, err := v.FieldByIndexErr(f.Index)
		optional := slices.Contains(f.Options, "omitempty") || builtIn && f.Type.Kind() == reflect.String
		if err != nil || value == nil || optional && field.IsZero() {
			delete(content, f.Key)
		} else {
			dropUnset(field, value, builtIn)
		}
	}
}

// dropNulls removes the nulls of maps whose paths match, written as the server's errors write them.
func dropNulls(value any, path string, match func(path string) bool) (dropped bool) {
	switch value := value.(type) {
	case object:
		for name, item := range value {
			switch item.(type) {
			case nil:
				if match(path + name) {
					delete(value, name)
					dropped = true
				}
			case object:
				dropped = dropNulls(item, path+name+".", match) || dropped
			case []any:
				dropped = dropNulls(item, path+name, match) || dropped
			}
		}
	case []any:
		for i, item := range value {
			if _, ok := item.(object); ok {
				dropped = dropNulls(item, fmt.Sprintf("%s[%d].", path, i), match) || dropped
			}
		}
	}
	return dropped
}

// foldStringData does what the server would. Left to it, we would own keys of stringData, which it never stores, so
// none could be seen to drift or be removed.
func foldStringData(secret object) error {
	data, isMap := secret["data"].(object)
	plain, isPlainMap := secret["stringData"].(object)
	if !isMap && secret["data"] != nil || !isPlainMap && secret["stringData"] != nil {
		return errors.New("data and stringData must be maps")
	}
	folded := object{}
	for key, value := range data {
		text, ok := value.(string)
		raw, err := base64.StdEncoding.DecodeString(text)
		if !ok || err != nil {
			return fmt.Errorf("data[%s] is not base64", key)
		}
		folded[key] = base64.StdEncoding.EncodeToString(raw)
	}
	for key, value := range plain {
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("stringData[%s] must be a string: quote it", key)
		}
		folded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(secret, "stringData")
	if delete(secret, "data"); len(folded) > 0 {
		secret["data"] = folded
	}
	return nil
}
