package offline

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
	"github.com/trimtab-dev/trimtab/internal/app/compose"
)

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

type madeObject struct {
	by *Instance
	// namespace is the instance's destination.
	namespace string
	*unstructured.Unstructured
	// shared is set for what no instance owns: a hook, or an object of crds/.
	shared bool
}

// place fills in namespaces, and refuses two instances that make one object in one cluster.
func (in *Input) place(made []madeObject) ([]*unstructured.Unstructured, error) {
	type location struct{ placement, kind, namespace, name string }
	var (
		objects []*unstructured.Unstructured
		errs    []error
	)
	makers, clusterScoped := map[location]*Instance{}, in.clusterScoped(made)
	for _, o := range made {
		kind := o.GroupVersionKind().GroupKind()
		if clusterScoped[kind] {
			o.SetNamespace("")
		} else if o.GetNamespace() == "" {
			o.SetNamespace(o.namespace)
		}
		at := location{kind: kind.String(), namespace: o.GetNamespace(), name: o.GetName()}
		if b := o.by.binding; b != nil && b.Spec.Placement != "" {
			at.placement = o.by.Namespace + "/" + b.Spec.Placement
		}
		if o.shared {
			if !slices.ContainsFunc(objects, func(other *unstructured.Unstructured) bool {
				return other.GetName() == at.name && reflect.DeepEqual(other, o.Unstructured)
			}) {
				objects = append(objects, o.Unstructured)
			}
			continue
		}
		if other := makers[at]; other != nil {
			errs = append(errs, &Fault{Instance: o.by, Reason: compose.Duplicate,
				Message: fmt.Sprintf("%s makes %s %s too, and only one can own it", other, kind.Kind, at.name)})
		}
		makers[at], objects = o.by, append(objects, o.Unstructured)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return objects, nil
}

// clusterScoped knows a custom kind only if its CRD is in the input or the output.
func (in *Input) clusterScoped(made []madeObject) map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for _, kind := range componentkind.Builtin() {
		kinds[kind.GroupKind] = !kind.Namespaced
	}
	learn := func(crd *unstructured.Unstructured) {
		text := func(path ...string) string {
			s, _, _ := unstructured.NestedString(crd.Object, path...)
			return s
		}
		kinds[schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}] = text("spec", "scope") == "Cluster"
	}
	for _, crd := range in.crds {
		learn(crd)
	}
	for _, o := range made {
		if o.GroupVersionKind().GroupKind() == crdKind {
			learn(o.Unstructured)
		}
	}
	return kinds
}
