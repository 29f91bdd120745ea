package objects

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// FieldsOf goes through JSON, so that the result is a copy and holds only JSON's types.
func FieldsOf(obj runtime.Object) (fields map[string]any, _ error) {
	data, err := json.Marshal(obj)
	if err == nil {
		err = kjson.Unmarshal(data, &fields)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding a %T: %w", obj, err)
	}
	return fields, nil
}

// DecodeInto fills a Go value from an object.
func DecodeInto(live *Object, into runtime.Object) error {
	data, err := json.Marshal(live.Object)
	if err != nil {
		return err
	}
	return kjson.Unmarshal(data, into)
}

// WithoutServerMetadata returns a copy of an object's fields without those that only a server sets.
func WithoutServerMetadata(obj *Object) map[string]any {
	fields := runtime.DeepCopyJSON(obj.Object)
	metadata, _ := fields["metadata"].(map[string]any)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
		delete(metadata, name)
	}
	return fields
}

// Namespace returns a Namespace object.
func Namespace(name string) *Object {
	return &Object{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}
