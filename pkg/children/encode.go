package children

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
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

// manifest is what an apply sends.
type manifest struct {
	kind     metav1.TypeMeta
	metadata metav1.ObjectMeta
	// rest is a JSON object of the other members.
	rest []byte
}

// body is the manifest as JSON, with a resourceVersion unless that is empty.
func (m *manifest) body(version string) []byte {
	m.metadata.ResourceVersion = version
	w := writer{text: append(make([]byte, 0, len(m.rest)+1024), '{'), builtIn: true}
	w.key("apiVersion")
	w.string(m.kind.APIVersion)
	w.key("kind")
	w.string(m.kind.Kind)
	w.key("metadata")
	if w.write(&m.metadata); len(m.rest) > len("{}") {
		w.text = append(w.text, ',')
	}
	return append(w.text, m.rest[1:]...)
}

// encode makes the manifest of an entry, with an ownerReference if refer is set.
func (j *job) encode(w *wanted, refer bool) (m *manifest, err error) {
	m = &manifest{kind: metav1.TypeMeta{APIVersion: w.version.GroupVersion().String(), Kind: w.kind.Kind}}
	skip := []string{"apiVersion", "kind", "metadata"}
	if w.resource.Status {
		skip = append(skip, "status")
	}
	if m.rest, err = appendSetFields(make([]byte, 0, 512), w.desired, w.version, skip...); err != nil {
		return nil, err
	}
	if m.metadata, err = j.metadata(w, refer); err != nil {
		return nil, err
	}
	public := *m
	if w.kind == secretKind {
		if m.rest, public.rest, err = secretForms(m.rest); err != nil {
			return nil, err
		}
	}
	sum := sha256.Sum256(public.body(""))
	m.metadata.Annotations[digestAnnotation] = base64.RawURLEncoding.EncodeToString(sum[:18])
	return m, nil
}

// metadata keeps what an author can mean, and drops what the server sets and what was copied from the owner's own marks.
func (j *job) metadata(w *wanted, refer bool) (metav1.ObjectMeta, error) {
	given, err := givenMetadata(w.desired)
	if err != nil {
		return given, err
	}
	m := metav1.ObjectMeta{
		Name: w.name, Namespace: w.namespace, Finalizers: given.Finalizers,
		Labels: map[string]string{j.label: string(j.owner.uid)}, Annotations: j.annotations(w.id),
		OwnerReferences: slices.DeleteFunc(slices.Clone(w.desired.GetOwnerReferences()), j.owner.is),
	}
	for key, value := range given.Labels {
		if !strings.HasPrefix(key, labelPrefix) {
			m.Labels[key] = value
		}
	}
	for key, value := range given.Annotations {
		switch key {
		case corev1.LastAppliedConfigAnnotation, AdoptAnnotation, digestAnnotation, childAnnotation, ownerAnnotation:
		default:
			if !strings.HasPrefix(key, inventoryPrefix) {
				m.Annotations[key] = value
			}
		}
	}
	if other := metav1.GetControllerOfNoCopy(&m); other != nil {
		return m, fmt.Errorf("it names %s %s as its controller: remove that ownerReference", other.Kind, other.Name)
	}
	if refer {
		m.OwnerReferences = append(m.OwnerReferences, j.reference())
	}
	return m, nil
}

// givenMetadata has an object's labels, annotations and finalizers.
func givenMetadata(obj kube.Object) (m metav1.ObjectMeta, err error) {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return metav1.ObjectMeta{Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), Finalizers: obj.GetFinalizers()}, nil
	}
	// Its own getters say nothing of a value of the wrong type, and return none of the others.
	var w writer
	var given object
	if w.write(u.UnstructuredContent()["metadata"], "managedFields"); w.err != nil || kjson.Unmarshal(w.text, &given) != nil {
		return m, cmp.Or(w.err, errors.New("metadata is no map"))
	}
	finalizers, _ := given["finalizers"].([]any)
	for _, item := range finalizers {
		name, ok := item.(string)
		if !ok {
			return m, fmt.Errorf("the finalizer %v is no string", item)
		}
		m.Finalizers = append(m.Finalizers, name)
	}
	if m.Labels, err = stringMap(given, "labels"); err == nil {
		m.Annotations, err = stringMap(given, "annotations")
	}
	return m, err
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

func stringMap(metadata object, field string) (map[string]string, error) {
	given, ok := metadata[field].(object)
	if !ok && metadata[field] != nil {
		return nil, fmt.Errorf("metadata.%s is no map", field)
	}
	kept := make(map[string]string, len(given))
	for key, value := range given {
		if text, ok := value.(string); ok {
			kept[key] = text
		} else if value != nil {
			return nil, fmt.Errorf("the value of metadata.%s[%s] is no string: quote it", field, key)
		}
	}
	return kept, nil
}

// appendSetFields appends the JSON of the fields that an author has set, less the members named by skip.
func appendSetFields(text []byte, obj kube.Object, kind schema.GroupVersionKind, skip ...string) ([]byte, error) {
	w := writer{text: text, builtIn: kube.BuiltIn(obj)}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		w.dropNulls = scheme.Scheme.Recognizes(kind)
		w.write(u.Object, skip...)
	} else {
		w.write(obj, skip...)
	}
	return w.text, w.err
}
