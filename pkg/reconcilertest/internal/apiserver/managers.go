package apiserver

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var builtinTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(clientscheme.Scheme)
})

// fieldManager returns the manager for writes to a subresource, or with "" to the resource itself.
func (r *resource) fieldManager(subresource string) (*managedfields.FieldManager, error) {
	if cached, ok := r.managers.Load(subresource); ok {
		return cached.(*managedfields.FieldManager), nil
	}
	types, err := r.typeConverter()
	if err != nil {
		return nil, err
	}
	ignored := fieldpath.NewSet()
	for _, path := range r.ignoredBy(subresource) {
		ignored.Insert(fieldPath(path))
	}
	reset := fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(r.GroupVersion().String()): ignored})
	glue := unstructuredScheme{r}
	m, err := managedfields.NewDefaultCRDFieldManager(types, glue, glue, glue, r.gvk(), r.GroupVersion(), subresource, reset)
	if err != nil {
		return nil, err
	}
	r.managers.Store(subresource, m)
	return m, nil
}

func fieldPath(names []string) fieldpath.Path {
	var path fieldpath.Path
	for _, name := range names {
		path = append(path, fieldpath.PathElement{FieldName: &name})
	}
	return path
}

func (r *resource) typeConverter() (managedfields.TypeConverter, error) {
	switch {
	case r.custom != nil:
		return r.custom.types()
	case r.GroupResource() == crds || r == scaleResource:
		return extensionTypes()
	}
	return builtinTypes(), nil
}

// ignoredBy lists the fields, at the top level or in metadata, that a write to a subresource leaves as they were.
func (r *resource) ignoredBy(subresource string) [][]string {
	switch {
	case !r.is(hasStatus):
		return nil
	case subresource != "status":
		return [][]string{{"status"}}
	case r.custom != nil:
		return [][]string{{"metadata"}, {"spec"}}
	case r.kind == "Deployment":
		return [][]string{{"spec"}, {"metadata", "labels"}}
	case r.kind == "Pod":
		return [][]string{{"spec"}, {"metadata", "deletionTimestamp"}, {"metadata", "ownerReferences"}}
	}
	return [][]string{{"spec"}}
}

// track returns obj with managedFields that credit manager with its differences from live, which is nil on a create.
func (r *resource) track(live, obj *object, subresource, manager string) (*object, error) {
	m, err := r.fieldManager(subresource)
	if err != nil {
		return nil, err
	}
	if live == nil {
		if live, err = r.empty(); err != nil {
			return nil, err
		}
	}
	if tracked, err := m.Update(withOwnMetadata(live), obj, manager); err == nil {
		return tracked.(*object), nil
	}
	obj.SetManagedFields(nil) // it does not fit its schema, which is for validation to report
	return obj, nil
}

// unstructuredScheme is the part of a scheme that a field manager needs, for a server that has only unstructured
// objects.
type unstructuredScheme struct{ res *resource }

func (u unstructuredScheme) New(schema.GroupVersionKind) (runtime.Object, error) {
	return u.res.empty()
}

// Default does nothing, because the result of an apply is decoded again.
func (unstructuredScheme) Default(runtime.Object) {}

func (u unstructuredScheme) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	obj, isObject := in.(*object)
	version, isVersion := target.(schema.GroupVersion)
	if !isObject || !isVersion {
		return nil, fmt.Errorf("cannot convert a %T to %v", in, target)
	}
	return u.res.convertTo(obj, version)
}

func (unstructuredScheme) Convert(in, out, _ any) error {
	return fmt.Errorf("cannot convert a %T to a %T", in, out)
}

func (unstructuredScheme) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}

// bare returns obj without its managedFields, which are most of what decoding or converting it would cost.
func bare(obj *object) *object {
	obj = withOwnMetadata(obj)
	delete(section(obj, "metadata"), "managedFields")
	return obj
}

// restoreManagers gives what was made from bare(from) the managedFields of from.
func restoreManagers(obj, from *object) {
	if managers, _ := section(from, "metadata")["managedFields"].([]any); len(managers) > 0 {
		metadata := section(obj, "metadata")
		metadata["managedFields"], obj.Object["metadata"] = managers, metadata
	}
}
