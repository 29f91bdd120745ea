package reconcilertest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconcilertest/internal/compare"
)

// Objects are Go values of any kind, and the results of [YAML], [Files], [FS], [Setting], [In] and [Exactly]. They are
// never changed. A namespaced object that names no namespace is in "default".
type Objects = []runtime.Object

// object is how the harness holds any object.
type object = unstructured.Unstructured

// document is one object that a row names.
type document struct {
	*object
	cluster string
	// given is the object without the fields that its Go value left unset.
	given map[string]any
	exact bool
}

// bundle stands in a list of objects for those that it loads.
type bundle func(*Options) ([]document, error)

func (bundle) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (b bundle) DeepCopyObject() runtime.Object { return b }

// YAML stands for the objects of a YAML or JSON stream. Tabs that indent every line are ignored.
func YAML(text string) runtime.Object {
	return bundle(func(*Options) ([]document, error) { return parse("the YAML", []byte(dedent(text))) })
}

// Files stands for the objects in the files that match each pattern, as for [filepath.Glob].
func Files(patterns ...string) runtime.Object { return files(filepath.Glob, os.ReadFile, patterns) }

// FS is [Files] for a file system, such as an embedded one.
func FS(fsys fs.FS, patterns ...string) runtime.Object {
	return files(
		func(pattern string) ([]string, error) { return fs.Glob(fsys, pattern) },
		func(name string) ([]byte, error) { return fs.ReadFile(fsys, name) }, patterns)
}

// Setting stands for a ConfigMap in the system namespace.
func Setting(name string, data map[string]string) runtime.Object {
	return bundle(func(o *Options) ([]document, error) {
		return load(o, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: name}, Data: data})
	})
}

// In stands for objects in another cluster, which a controller reaches with [Kubeconfig].
func In(cluster string, objects ...runtime.Object) runtime.Object {
	return marked(objects, func(d *document) { d.cluster = cluster })
}

// Exactly stands for wanted objects that must have no further field, defaults included. UIDs, versions, times and
// managedFields are masked.
func Exactly(objects ...runtime.Object) runtime.Object {
	return marked(objects, func(d *document) { d.exact = true })
}

func marked(objects Objects, mark func(*document)) bundle {
	return func(o *Options) ([]document, error) {
		docs, err := load(o, objects...)
		for i := range docs {
			mark(&docs[i])
		}
		return docs, err
	}
}

func files(glob func(string) ([]string, error), read func(string) ([]byte, error), patterns []string) bundle {
	return func(*Options) (docs []document, _ error) {
		for _, pattern := range patterns {
			names, err := glob(pattern)
			if err != nil || len(names) == 0 {
				return nil, errors.Join(fmt.Errorf("no file matches %q", pattern), err)
			}
			for _, name := range names {
				data, err := read(name)
				if err != nil {
					return nil, err
				}
				more, err := parse(name, data)
				if err != nil {
					return nil, err
				}
				docs = append(docs, more...)
			}
		}
		return docs, nil
	}
}

func load(o *Options, objects ...runtime.Object) (docs []document, _ error) {
	for _, obj := range objects {
		if v := reflect.ValueOf(obj); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return nil, errors.New("an object is nil")
		}
		b, ok := obj.(bundle)
		if !ok {
			b = func(o *Options) ([]document, error) { return encode(o, obj) }
		}
		more, err := b(o)
		if err != nil {
			return nil, err
		}
		docs = append(docs, more...)
	}
	return docs, nil
}

func encode(o *Options, obj runtime.Object) ([]document, error) {
	kind, err := o.kindOf(obj)
	if err != nil {
		return nil, err
	}
	d := document{object: &object{}}
	if d.Object, err = fieldsOf(obj); err != nil {
		return nil, err
	}
	d.given = runtime.DeepCopyJSON(d.Object)
	if _, loose := obj.(runtime.Unstructured); !loose {
		compare.DropUnset(reflect.ValueOf(obj), d.given)
	}
	if d.given["status"] == nil {
		delete(d.Object, "status")
	}
	d.SetGroupVersionKind(kind)
	return []document{d}, nil
}

// fieldsOf goes through JSON, so that the result is a copy and holds only JSON's types.
func fieldsOf(obj runtime.Object) (fields map[string]any, _ error) {
	data, err := json.Marshal(obj)
	if err == nil {
		err = kjson.Unmarshal(data, &fields)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding a %T: %w", obj, err)
	}
	return fields, nil
}

func (o *Options) kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if _, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
		return crdKind, nil
	}
	kind, err := kube.KindOf(obj)
	if err != nil && o.Scheme != nil {
		if kinds, _, unknown := o.Scheme.ObjectKinds(obj); unknown == nil {
			return kinds[0], nil
		}
	}
	if err != nil {
		return kind, fmt.Errorf("%w, or give Options.Scheme", err)
	}
	return kind, nil
}

func parse(source string, data []byte) (docs []document, _ error) {
	stream := yaml.NewYAMLReader(bufio.NewReader(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))))
	add := func(item runtime.Object) error {
		obj := item.(*object)
		if obj.GetAPIVersion() == "" || obj.GetKind() == "" {
			return errors.New("an object needs apiVersion and kind")
		}
		docs = append(docs, document{object: obj, given: obj.Object})
		return nil
	}
	for n := 1; ; n++ {
		text, err := stream.Read()
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		root := &object{}
		if err == nil {
			err = yaml.Unmarshal(text, &root.Object)
		}
		switch {
		case err != nil || len(root.Object) == 0 || root.GetKind() == "Kustomization" && root.GetName() == "":
		case root.IsList() && root.GetName() == "":
			err = root.EachListItem(add)
		default:
			err = add(root)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", source, n, err)
		}
	}
}

// dedent removes the tabs with which gofmt's users indent a raw string.
func dedent(text string) string {
	lines := strings.Split(text, "\n")
	margin := ""
	for _, line := range lines {
		if strings.TrimSpace(line) != "" {
			margin = line[:len(line)-len(strings.TrimLeft(line, "\t"))]
			break
		}
	}
	for i, line := range lines {
		if lines[i] = strings.TrimPrefix(line, margin); strings.Trim(line, "\t") == "" {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

// identity names an object across clusters and versions.
type identity struct {
	cluster         string
	kind            schema.GroupKind
	namespace, name string
}

func identify(cluster string, obj *object) identity {
	return identity{cluster, obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

// masked stands for every object with the same generateName.
func (id identity) masked(generateName string) identity {
	if generateName != "" && strings.HasPrefix(id.name+generateName, generateName[:min(len(generateName), 58)]) {
		id.name = generateName + "*"
	}
	return id
}

func (id identity) String() string {
	text := id.kind.Kind
	switch {
	case id.namespace != "" && id.name == "":
		text += " in " + id.namespace
	case id.namespace != "":
		text += " " + id.namespace + "/" + id.name
	case id.name != "":
		text += " " + id.name
	}
	if id.cluster != "" {
		text += " in cluster " + id.cluster
	}
	return text
}

func (d document) identity() identity { return identify(d.cluster, d.object) }

func (d document) String() string { return d.identity().masked(d.GetGenerateName()).String() }
