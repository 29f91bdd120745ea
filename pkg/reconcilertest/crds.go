package reconcilertest

import (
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

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// builtIn names the resources that Kubernetes serves itself, and their groups.
var builtIn = sync.OnceValues(func() (map[schema.GroupResource]string, map[string]bool) {
	kinds := map[schema.GroupResource]string{apiextensionsv1.Resource("customresourcedefinitions"): crdKind.Kind}
	groups := map[string]bool{crdKind.Group: true, "apiregistration.k8s.io": true}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if strings.HasPrefix(goType.PkgPath(), "k8s.io/api/") {
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			kinds[resource.GroupResource()], groups[kind.Group] = kind.Kind, true
		}
	}
	return kinds, groups
})

// kindFor names a resource in reports.
func (p *plan) kindFor(resource schema.GroupResource) schema.GroupKind {
	kinds, _ := builtIn()
	for _, name := range []string{p.kinds[resource], kinds[resource]} {
		if name != "" {
			return schema.GroupKind{Group: resource.Group, Kind: name}
		}
	}
	return schema.GroupKind{Group: resource.Group, Kind: resource.Resource}
}

// infer makes a CRD for each custom kind that the row uses and nobody defines. A kind whose CRD arrives in a step is
// left unserved until then.
func (p *plan) infer() {
	p.kinds = map[schema.GroupResource]string{}
	defined := map[schema.GroupKind]bool{}
	define := func(crd *object) {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		p.kinds[schema.ParseGroupResource(crd.GetName())], defined[schema.GroupKind{Group: group, Kind: kind}] = kind, true
	}
	used := slices.Clone(p.implied)
	for _, d := range slices.Concat(p.crds, p.documents()) {
		if used = append(used, d.GroupVersionKind()); d.GroupVersionKind() == crdKind && d.Object["spec"] != nil {
			define(d.object)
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
		p.inferred = append(p.inferred, document{object: crd})
		define(crd)
	}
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

func permissiveCRD(kind schema.GroupKind, versions []string) *object {
	plural := strings.ToLower(pluralOf(kind.Kind))
	served := make([]any, len(versions))
	for i, name := range versions {
		served[i] = map[string]any{
			"name": name, "served": true, "storage": i == 0,
			"subresources": map[string]any{"status": map[string]any{}},
			"schema":       map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}
	}
	crd := &object{Object: map[string]any{"spec": map[string]any{
		"group": kind.Group, "scope": "Namespaced", "names": map[string]any{"kind": kind.Kind, "plural": plural}, "versions": served,
	}}}
	crd.SetGroupVersionKind(crdKind)
	crd.SetName(plural + "." + kind.Group)
	// Groups under k8s.io are refused without this.
	crd.SetAnnotations(map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, inferred for a test"})
	return crd
}

// watchedKinds returns the kinds that the constructors of a host asked for.
func watchedKinds(o *Options, h *host.Host) (kinds []schema.GroupVersionKind) {
	for _, c := range h.Caches.All() {
		if spec := c.Spec(); spec != nil {
			kinds = append(kinds, spec.Kind)
		} else if example := exampleOf(c.Informers()[0]); example != nil {
			if kind, err := o.kindOf(example); err == nil {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// schemeKinds returns the kinds of a scheme's objects, leaving out lists and options.
func schemeKinds(s *runtime.Scheme) (kinds []schema.GroupVersionKind) {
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

// exampleOf returns an empty object of the type that a generated informer holds. client-go has no method for that, so
// it is nil if the informer's fields ever change, and the row must then name an object of the kind or give its CRD.
func exampleOf[I any](informer I) runtime.Object {
	value := reflect.Indirect(reflect.ValueOf(informer))
	if value.Kind() != reflect.Struct {
		return nil
	}
	field := value.FieldByName("objectType")
	if field.Kind() != reflect.Interface || field.Elem().Kind() != reflect.Pointer {
		return nil
	}
	example, _ := reflect.TypeAssert[kube.Object](reflect.New(field.Elem().Type().Elem()))
	return example
}
