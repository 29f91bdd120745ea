package objects

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// CRDKind is the kind of a CustomResourceDefinition.
var CRDKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// builtIn names the resources that Kubernetes serves itself, and their groups.
var builtIn = sync.OnceValues(func() (map[schema.GroupResource]string, map[string]bool) {
	kinds := map[schema.GroupResource]string{apiextensionsv1.Resource("customresourcedefinitions"): CRDKind.Kind}
	groups := map[string]bool{CRDKind.Group: true, "apiregistration.k8s.io": true}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if strings.HasPrefix(goType.PkgPath(), "k8s.io/api/") {
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			kinds[resource.GroupResource()], groups[kind.Group] = kind.Kind, true
		}
	}
	return kinds, groups
})

// Kinds names the resources of a row's CRDs.
type Kinds map[schema.GroupResource]string

// For returns the kind of a built-in or custom resource. An unknown one is named as the resource is.
func (k Kinds) For(resource schema.GroupResource) schema.GroupKind {
	kinds, _ := builtIn()
	return schema.GroupKind{Group: resource.Group, Kind: cmp.Or(k[resource], kinds[resource], resource.Resource)}
}

// Misspelt reports whether a kind that is not served is in a known group, and has no CRD at any time in the row.
func (k Kinds) Misspelt(kind schema.GroupKind) bool {
	_, builtInGroups := builtIn()
	known := builtInGroups[kind.Group]
	for resource, name := range k {
		if resource.Group == kind.Group && name == kind.Kind {
			return false
		}
		known = known || resource.Group == kind.Group
	}
	return known
}

// Infer makes a CRD for each custom kind that is implied or among the documents, and that none of them defines.
func Infer(implied []schema.GroupVersionKind, docs []Document) (kinds Kinds, inferred []Document) {
	kinds = Kinds{}
	defined := map[schema.GroupKind]bool{}
	define := func(crd *Object) {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		kinds[schema.ParseGroupResource(crd.GetName())], defined[schema.GroupKind{Group: group, Kind: kind}] = kind, true
	}
	used := slices.Clone(implied)
	for _, d := range docs {
		if used = append(used, d.GroupVersionKind()); d.GroupVersionKind() == CRDKind && d.Object.Object["spec"] != nil {
			define(d.Object)
		}
	}
	_, builtInGroups := builtIn()
	for _, kind := range used {
		if defined[kind.GroupKind()] || builtInGroups[kind.Group] {
			continue
		}
		var versions []string
		for _, other := range used {
			if other.GroupKind() == kind.GroupKind() && !slices.Contains(versions, other.Version) {
				versions = append(versions, other.Version)
			}
		}
		crd := permissiveCRD(kind.GroupKind(), versions)
		inferred = append(inferred, Document{Object: crd})
		define(crd)
	}
	return kinds, inferred
}

// pluralOf follows client-gen, whose clients do not ask discovery.
func pluralOf(kind string) string {
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(kind, ending) })
	}
	switch {
	case endsIn("s", "x", "z", "ch", "sh"):
		return kind + "es"
	case endsIn("y") && !endsIn("ay", "ey", "iy", "oy", "uy"):
		return kind[:len(kind)-1] + "ies"
	case endsIn("f", "fe"):
		return kind[:strings.LastIndex(kind, "f")] + "ves"
	}
	return kind + "s"
}

func permissiveCRD(kind schema.GroupKind, versions []string) *Object {
	plural := strings.ToLower(pluralOf(kind.Kind))
	served := make([]any, len(versions))
	for i, name := range versions {
		served[i] = map[string]any{
			"name": name, "served": true, "storage": i == 0,
			"subresources": map[string]any{"status": map[string]any{}},
			"schema":       map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}
	}
	crd := &Object{Object: map[string]any{"spec": map[string]any{
		"group": kind.Group, "scope": "Namespaced", "names": map[string]any{"kind": kind.Kind, "plural": plural}, "versions": served,
	}}}
	crd.SetGroupVersionKind(CRDKind)
	crd.SetName(plural + "." + kind.Group)
	// Groups under k8s.io are refused without this.
	crd.SetAnnotations(map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, inferred for a test"})
	return crd
}

// SchemeKinds returns the kinds of a scheme's objects, leaving out lists and options.
func SchemeKinds(s *runtime.Scheme) (kinds []schema.GroupVersionKind) {
	if s == nil {
		return nil
	}
	for kind, goType := range s.AllKnownTypes() {
		if kind.Version != runtime.APIVersionInternal && strings.Contains(kind.Group, ".") && !strings.HasPrefix(goType.PkgPath(), "k8s.io/") &&
			reflect.PointerTo(goType).Implements(reflect.TypeFor[kube.Object]()) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
