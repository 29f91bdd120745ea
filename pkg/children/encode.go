package children

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// object is a JSON object.
type object = map[string]any

// manifest is the body of an apply.
type manifest struct {
	content, metadata object
	digest            string
}

// encode makes the manifest of an entry, with an ownerReference if refer is set.
func (j *job) encode(w *wanted, refer bool) (*manifest, error) {
	content, err := setFieldsOf(w.desired, w.version)
	if err != nil {
		return nil, err
	}
	if w.resource.Status {
		delete(content, "status")
	}
	if w.kind == secretKind {
		if err := foldStringData(content); err != nil {
			return nil, err
		}
	}
	metadata, err := j.metadata(w, content, refer)
	if err != nil {
		return nil, err
	}
	content["apiVersion"], content["kind"], content["metadata"] = w.version.GroupVersion().String(), w.kind.Kind, metadata

	public := content
	if data, ok := content["data"].(object); ok && w.kind == secretKind {
		// Anyone who reads metadata could test guesses against a digest of the values.
		public = maps.Clone(content)
		public["data"] = slices.Sorted(maps.Keys(data))
	}
	text, err := json.Marshal(public)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(text)
	m := &manifest{content, metadata, base64.RawURLEncoding.EncodeToString(sum[:18])}
	metadata["annotations"].(object)[digestAnnotation] = m.digest
	return m, nil
}

// metadata keeps what an author can mean, and drops what the server sets and what was copied from the owner's own marks.
func (j *job) metadata(w *wanted, content object, refer bool) (object, error) {
	given, _ := content["metadata"].(object)
	labels, err := stringMap(given, "labels", labelPrefix)
	if err != nil {
		return nil, err
	}
	annotations, err := stringMap(given, "annotations", inventoryPrefix)
	if err != nil {
		return nil, err
	}
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, AdoptAnnotation, digestAnnotation} {
		delete(annotations, key)
	}
	labels[j.label] = string(j.owner.uid)
	for key, value := range j.annotations(w.id) {
		annotations[key] = value
	}
	metadata := object{"name": w.name, "labels": labels, "annotations": annotations}
	if w.namespace != "" {
		metadata["namespace"] = w.namespace
	}
	if finalizers, _ := given["finalizers"].([]any); len(finalizers) > 0 {
		metadata["finalizers"] = finalizers
	}

	references := slices.DeleteFunc(slices.Clone(w.desired.GetOwnerReferences()), j.owner.is)
	if other := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: references}); other != nil {
		return nil, fmt.Errorf("it names %s %s as its controller: remove that ownerReference", other.Kind, other.Name)
	}
	if refer {
		references = append(references, j.reference())
	}
	var items []any
	for i := range references {
		item, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&references[i])
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if items != nil {
		metadata["ownerReferences"] = items
	}
	return metadata, nil
}

func (j *job) reference() metav1.OwnerReference {
	r := metav1.OwnerReference{
		APIVersion: j.owner.kind.GroupVersion().String(), Kind: j.owner.kind.Kind, Name: j.owner.name, UID: j.owner.uid,
		Controller: new(true),
	}
	// Some clusters allow this only to those who may update the owner's finalizers.
	if j.account == "" {
		r.BlockOwnerDeletion = new(true)
	}
	return r
}

// stringMap returns a map of the metadata, never nil, without the keys that have a prefix.
func stringMap(metadata object, field, prefix string) (object, error) {
	given, ok := metadata[field].(object)
	if !ok && metadata[field] != nil {
		return nil, fmt.Errorf("metadata.%s is no map", field)
	}
	kept := make(object, len(given)+3)
	for key, value := range given {
		if _, ok := value.(string); !ok && value != nil {
			return nil, fmt.Errorf("the value of metadata.%s[%s] is no string: quote it", field, key)
		}
		if value != nil && !strings.HasPrefix(key, prefix) {
			kept[key] = value
		}
	}
	return kept, nil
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
			return fmt.Errorf("stringData[%s] is no string: quote it", key)
		}
		folded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(secret, "stringData")
	if delete(secret, "data"); len(folded) > 0 {
		secret["data"] = folded
	}
	return nil
}

// setFieldsOf returns a private copy of the fields that an author has set.
func setFieldsOf(obj kube.Object, kind schema.GroupVersionKind) (object, error) {
	// Going through JSON also takes the Go values, such as an int, that an Unstructured must not hold.
	text, err := json.Marshal(obj)
	var content object
	if err == nil {
		err = kjson.Unmarshal(text, &content)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be written as JSON: %w", err)
	}
	if _, ok := obj.(*unstructured.Unstructured); !ok {
		dropUnset(reflect.ValueOf(obj), content, kube.BuiltIn(obj))
	} else if scheme.Scheme.Recognizes(kind) {
		// Templates leave nulls behind. Only in a custom resource can one be a value.
		dropNulls(content)
	}
	return content, nil
}

func dropNulls(value any) {
	switch value := value.(type) {
	case object:
		for key, item := range value {
			if dropNulls(item); item == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// contentOf returns an object as JSON values, which may be shared with it.
func contentOf(obj kube.Object) (object, error) {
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
