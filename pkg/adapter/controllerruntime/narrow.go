package controllerruntime

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/trimtab-dev/trimtab/pkg/internal/caches"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// narrowing is what [cache.Options] says that each kind's cache holds.
type narrowing struct {
	defaults cache.ByObject
	byKind   map[schema.GroupVersionKind]cache.ByObject
}

func newNarrowing(options Options) (narrowing, error) {
	o := options.Cache
	n := narrowing{
		defaults: cache.ByObject{Namespaces: o.DefaultNamespaces, Label: o.DefaultLabelSelector, Field: o.DefaultFieldSelector, Transform: o.DefaultTransform},
		byKind:   map[schema.GroupVersionKind]cache.ByObject{},
	}
	err := cmp.Or(checkByObject(n.defaults), onlySets(o,
		"DefaultNamespaces", "DefaultLabelSelector", "DefaultFieldSelector", "DefaultTransform", "ByObject", "ReaderFailOnMissingInformer"))
	for obj, by := range o.ByObject {
		kind, unknown := apiutil.GVKForObject(obj, options.Scheme)
		n.byKind[kind], err = by, cmp.Or(err, unknown, checkByObject(by))
	}
	return n, err
}

func checkByObject(by cache.ByObject) error {
	err := onlySets(by, "Namespaces", "Label", "Field", "Transform")
	for _, config := range by.Namespaces {
		err = cmp.Or(err, onlySets(config))
	}
	return err
}

// onlySets refuses a struct with any other field set, so that an option is never ignored.
func onlySets[T any](options T, supported ...string) error {
	for field, value := range reflect.ValueOf(options).Fields() {
		if !value.IsZero() && !slices.Contains(supported, field.Name) {
			return fmt.Errorf("the option %T.%s is not supported", options, field.Name)
		}
	}
	return nil
}

// apply narrows a spec. Its namespaces still have to be dropped if the kind is cluster-scoped.
func (n narrowing) apply(spec *caches.Spec, scope *host.Scope) {
	by := n.byKind[spec.Kind]
	if by.Namespaces == nil {
		by.Namespaces = n.defaults.Namespaces
	}
	if by.Label == nil {
		by.Label = n.defaults.Label
	}
	if by.Field == nil {
		by.Field = n.defaults.Field
	}
	if by.Transform == nil {
		by.Transform = n.defaults.Transform
	}

	if _, all := by.Namespaces[metav1.NamespaceAll]; !all {
		spec.Namespaces = slices.Sorted(maps.Keys(by.Namespaces))
	}
	if by.Label != nil {
		spec.Labels = by.Label.String()
	}
	if by.Field != nil {
		spec.Fields = by.Field.String()
	}
	if by.Transform != nil {
		spec.TransformName = "controller-runtime/" + scope.Name
		spec.Transform = func(obj kube.Object) kube.Object {
			result, err := by.Transform(obj)
			if transformed, ok := result.(kube.Object); ok && err == nil {
				return transformed
			}
			scope.Logger.Error("A cache's transform failed; keeping the object as it is", zap.String("name", obj.GetName()), zap.Error(err))
			return obj
		}
	}
}
