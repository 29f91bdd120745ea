package convert

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/manifest"
)

// source is one document of the input, and what has come of it.
type source struct {
	schema.GroupVersionKind
	namespace, name string
	root            node

	objects []runtime.Object
	// shared are objects that other documents may make as well.
	shared []runtime.Object
	// unchanged is set for a document of no format that is converted.
	unchanged bool
	// components are those of the Application among objects, followed by the overrides of them.
	components []component
	// needs are the documents without which this one's objects would lose a safeguard.
	needs []*source

	findings []Finding
	reported map[Finding]bool
	err      error
}

func newSource(doc manifest.Document) *source {
	u := doc.Unstructured()
	s := &source{GroupVersionKind: u.GroupVersionKind(), namespace: u.GetNamespace(), name: u.GetName(), reported: map[Finding]bool{}}
	s.root = s.view(&doc)
	return s
}

// view reads a document as part of this one's conversion.
func (s *source) view(doc *manifest.Document) node {
	root := node{owner: s, doc: doc, value: doc.Object, mark: &mark{}}
	for _, key := range []string{"apiVersion", "kind", "status"} {
		root.get(key).take()
	}
	return root
}

func (s *source) String() string {
	switch {
	case s.name == "":
		return s.Kind
	case s.namespace == "":
		return s.Kind + " " + s.name
	}
	return s.Kind + " " + s.namespace + "/" + s.name
}

func (s *source) emit(objects ...runtime.Object) { s.objects = append(s.objects, objects...) }

func (s *source) has(severity Severity) bool {
	return slices.ContainsFunc(s.findings, func(f Finding) bool { return f.Severity == severity })
}

// refuse gives up on the whole document, so that its other fields need no findings of their own.
func (n node) refuse(format string, args ...any) {
	n.report(Refused, format, args...)
	n.owner.root.take()
}
