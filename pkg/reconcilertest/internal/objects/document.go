package objects

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/manifest"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// Document is one object that a row names.
type Document struct {
	*Object
	Cluster string
	// Given is the object without the fields that its Go value left unset.
	Given map[string]any
	// Exact is set for a wanted object that may have no further field.
	Exact bool
}

// ID identifies the document's object.
func (d Document) ID() ID { return Identify(d.Cluster, d.Object) }

func (d Document) String() string { return d.ID().Masked(d.GetGenerateName()).String() }

// Blank reports whether a document gives nothing but its kind.
func (d Document) Blank() bool {
	for name, value := range d.Given {
		if fields, ok := value.(map[string]any); name != "apiVersion" && name != "kind" && (name != "metadata" || !ok || len(fields) > 0) {
			return false
		}
	}
	return true
}

// Bundle stands in a list of objects for those that it loads.
type Bundle func(Loader) ([]Document, error)

// GetObjectKind implements [runtime.Object].
func (Bundle) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements [runtime.Object].
func (b Bundle) DeepCopyObject() runtime.Object { return b }

// Loader turns Go values and bundles into documents.
type Loader struct {
	// Scheme may be nil.
	Scheme *runtime.Scheme
	// Namespace is the system namespace.
	Namespace string
}

// Load returns the documents that objects stand for.
func (l Loader) Load(objects ...runtime.Object) (docs []Document, _ error) {
	for _, obj := range objects {
		if v := reflect.ValueOf(obj); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return nil, errors.New("an object is nil")
		}
		b, ok := obj.(Bundle)
		if !ok {
			b = func(l Loader) ([]Document, error) { return l.encode(obj) }
		}
		more, err := b(l)
		if err != nil {
			return nil, err
		}
		docs = append(docs, more...)
	}
	return docs, nil
}

func (l Loader) encode(obj runtime.Object) ([]Document, error) {
	kind, err := l.KindOf(obj)
	if err != nil {
		return nil, err
	}
	d := Document{Object: &Object{}}
	if d.Object.Object, err = FieldsOf(obj); err != nil {
		return nil, err
	}
	d.Given = runtime.DeepCopyJSON(d.Object.Object)
	if _, loose := obj.(runtime.Unstructured); !loose {
		compare.DropUnset(reflect.ValueOf(obj), d.Given)
	}
	if d.Given["status"] == nil {
		delete(d.Object.Object, "status")
	}
	d.SetGroupVersionKind(kind)
	return []Document{d}, nil
}

// KindOf returns the kind of a Go value.
func (l Loader) KindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if _, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
		return CRDKind, nil
	}
	kind, err := kube.KindOf(obj)
	if err != nil && l.Scheme != nil {
		if kinds, _, unknown := l.Scheme.ObjectKinds(obj); unknown == nil {
			return kinds[0], nil
		}
	}
	if err != nil {
		return kind, fmt.Errorf("%w, or give Options.Scheme", err)
	}
	return kind, nil
}

// Parse returns the objects of a YAML or JSON stream. It leaves out a kustomization, so that a whole folder will do.
func Parse(source string, data []byte) ([]Document, error) {
	plain, err := manifest.ParsePlain(source, data)
	if err != nil {
		return nil, err
	}
	parsed, err := manifest.Objects(slices.DeleteFunc(plain, func(d manifest.Document) bool {
		obj := d.Unstructured()
		return obj.GetName() == "" && (obj.GetKind() == "Kustomization" || obj.GetKind() == "" && strings.HasPrefix(filepath.Base(source), "kustomiz"))
	}))
	docs := make([]Document, len(parsed))
	for i, d := range parsed {
		docs[i] = Document{Object: d.Unstructured(), Given: d.Object}
	}
	return docs, err
}
