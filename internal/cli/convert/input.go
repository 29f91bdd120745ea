package convert

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// input is all the documents, which can find each other by name.
type input struct {
	sources []*source
	byName  map[identity]*source
	// convertible is set if any document is of a format that is converted.
	convertible bool
	// included are the Policies and Workflows that an Application refers to.
	included map[*source]bool
	// workloads holds each OAM Component's, or nil for one that is refused.
	workloads map[*source]*workload
	// instances counts the uses of each OAM Component.
	instances map[identity]int
	// writers holds the first to write each object.
	writers map[placed]writer
}

// identity takes no namespace for "default", where such an object usually goes.
type identity struct {
	schema.GroupKind
	namespace, name string
}

func identify(group, kind, namespace, name string) identity {
	return identity{schema.GroupKind{Group: group, Kind: kind}, cmp.Or(namespace, "default"), name}
}

func identityOf(u *unstructured.Unstructured) identity {
	return identify(u.GroupVersionKind().Group, u.GetKind(), u.GetNamespace(), u.GetName())
}

func newInput(documents []manifest.Document) (*input, error) {
	in := &input{
		byName: map[identity]*source{}, included: map[*source]bool{}, workloads: map[*source]*workload{},
		instances: map[identity]int{}, writers: map[placed]writer{},
	}
	var duplicates []error
	for _, doc := range slices.SortedStableFunc(slices.Values(documents), func(a, b manifest.Document) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	}) {
		s, id := newSource(doc), identityOf(doc.Unstructured())
		if first := in.byName[id]; first != nil && s.name != "" {
			duplicates = append(duplicates, doc.Errorf(nil, "duplicate name: %s is also at %s:%d; rename one, or convert them separately",
				s, first.root.doc.File, first.root.doc.Line))
		} else {
			in.byName[id] = s
		}
		in.sources = append(in.sources, s)
		uses, _ := dig(doc.Object, "spec", "components").([]any)
		for _, use := range uses {
			if name, ok := dig(use, "componentName").(string); ok {
				in.instances[identify(oamGroup, "Component", s.namespace, name)]++
			}
		}
	}
	return in, errors.Join(duplicates...)
}

// find returns nil if the input has no such document. One that names no namespace is found from any.
func (in *input) find(group, kind, namespace, name string) *source {
	if s := in.byName[identify(group, kind, namespace, name)]; s != nil {
		return s
	}
	if s := in.byName[identify(group, kind, "", name)]; s != nil && s.namespace == "" {
		return s
	}
	return nil
}

// findDefinition looks beside the user, and then where KubeVela keeps those for everyone.
func (in *input) findDefinition(kind, namespace, name string) *source {
	return cmp.Or(in.find(oamGroup, kind, namespace, name), in.find(oamGroup, kind, velaNamespace, name))
}

// placed is an object in the Targets that target describes, or in this cluster.
type placed struct {
	target string
	identity
}

// writer is a document, or one of the bindings that it becomes.
type writer struct {
	source  *source
	binding string
}

func (w writer) String() string {
	if w.binding == "" {
		return w.source.String()
	}
	return "binding " + w.binding
}

// writes reports a second writer of one object, since an object has one owner.
func (in *input) writes(w writer, object placed) {
	if first, taken := in.writers[object]; !taken {
		in.writers[object] = w
	} else if first != w {
		w.source.root.report(Lost, "%s and %s both write %s %s, and only one of them can own it", first, w, object.Kind, object.name)
	}
}

// include reads a Policy or Workflow as part of the Application that refers to it.
func (in *input) include(app *source, kind, name string) (node, bool) {
	s := in.find(oamGroup, kind, app.namespace, name)
	if s == nil {
		return node{}, false
	}
	in.included[s] = true
	root := app.view(s.root.doc)
	root.get("metadata").take()
	return root, true
}
