package apiserver

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// model is what the server knows of a built-in kind beyond its Go type. The zero model stores objects as sent.
type model struct {
	// defaults runs on whatever is decoded, so its fields belong to the writer's field manager.
	defaults func(runtime.Object)
	// rules runs with the lock held just before a write. It fills in what the server allocates, and validates. On a
	// create, old is nil.
	rules func(s *Server, obj, old runtime.Object) field.ErrorList
	// generationMetadata is a field of metadata whose change also starts a generation.
	generationMetadata string
	// qualifiedFinalizers is set for kinds whose finalizers must have a domain.
	qualifiedFinalizers bool
}

func newModel[T runtime.Object](defaults func(T), rules func(s *Server, obj, old T) field.ErrorList) model {
	m := model{qualifiedFinalizers: true}
	if defaults != nil {
		m.defaults = func(obj runtime.Object) { defaults(obj.(T)) }
	}
	if rules != nil {
		m.rules = func(s *Server, obj, old runtime.Object) field.ErrorList {
			previous, _ := old.(T)
			return rules(s, obj.(T), previous)
		}
	}
	return m
}

func modelOf(kind string) model {
	var m model
	switch kind {
	case "Namespace":
		m = newModel(defaultNamespace, namespaceRules)
	case "CustomResourceDefinition":
		m = newModel(apiextensionsv1.SetObjectDefaults_CustomResourceDefinition, definitionRules)
		m.qualifiedFinalizers = false
	}
	return m
}

// applyRules completes and validates obj as its kind demands. The caller holds the lock.
func (s *Server) applyRules(res *resource, obj, old *object) (*object, field.ErrorList, error) {
	if res.custom != nil {
		errs := res.custom.validate(obj, old)
		if res.is(hasStatus) && old == nil && res.custom.structure.Properties["status"].Default.Object != nil {
			_, err := res.custom.coerce(obj) // a real server fills in a defaulted status as it reads the object back
			return obj, errs, err
		}
		return obj, errs, nil
	}
	if res.model.rules == nil {
		return obj, nil, nil
	}
	typed, err := res.toTyped(obj)
	var previous runtime.Object
	if err == nil && old != nil {
		previous, err = res.toTyped(old)
	}
	if err != nil {
		return nil, nil, err
	}
	errs := res.model.rules(s, typed, previous)
	obj, err = res.fromTyped(typed)
	return obj, errs, err
}

func validateFinalizerDomains(finalizers []string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, f := range finalizers {
		if !strings.Contains(f, "/") && !slices.Contains([]string{"kubernetes", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}, f) {
			errs = append(errs, field.Invalid(path.Index(i), f, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}

// orDefault sets a field that has its zero value.
func orDefault[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}
