package convert

import (
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
)

// The newest Kubernetes that Trimtab is built against.
const (
	newestMinor  = 36
	trialVersion = "v1.36.0"
)

// embedded returns a copy of a Kubernetes object inside a document, without what a server sets.
func embedded(n node) *unstructured.Unstructured {
	n.get("apiVersion").required()
	n.get("kind").required()
	n.get("metadata", "name").text()
	n.get("status").drop(Note, "is for the object's controller to write")
	object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(merge(nil, n.object()))}
	delete(object.Object, "status")
	if object.Object["metadata"] == nil {
		object.Object["metadata"] = map[string]any{}
	}
	for _, field := range serverSetFields {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	return object
}

// removedIn returns the minor version of Kubernetes that stopped serving a kind, or 0.
func removedIn(kind schema.GroupVersionKind) int {
	object, _ := scheme.Scheme.New(kind) // Nil for a kind that is not Kubernetes' own.
	switch {
	case kind == apiextensionsv1beta1.SchemeGroupVersion.WithKind("CustomResourceDefinition"):
		object = &apiextensionsv1beta1.CustomResourceDefinition{}
	case kind.Kind == "PodSecurityPolicy":
		return 25
	}
	if lifecycle, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
		if _, minor := lifecycle.APILifecycleRemoved(); minor <= newestMinor {
			return minor
		}
	}
	return 0
}

func (n node) reportRemoved(severity Severity, kind schema.GroupVersionKind) {
	if minor := removedIn(kind); minor > 0 {
		n.report(severity, "%s of %s is kept, but clusters from Kubernetes 1.%d on do not serve it", kind.Kind, kind.GroupVersion(), minor)
	}
}

type scope int

const (
	unknownScope scope = iota
	namespaced
	clusterScoped
)

// knownScope knows only Kubernetes' own kinds.
func knownScope(kind schema.GroupKind) scope {
	for _, k := range componentkind.Builtin() {
		switch {
		case k.GroupKind != kind:
		case k.Namespaced:
			return namespaced
		default:
			return clusterScoped
		}
	}
	return unknownScope
}
