package apiserver

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/api/validation"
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

func newModel[T runtime.Object](defaults func(T), rules func(s *Server, f *faults, obj, old T)) model {
	m := model{qualifiedFinalizers: true}
	if defaults != nil {
		m.defaults = func(obj runtime.Object) { defaults(obj.(T)) }
	}
	if rules != nil {
		m.rules = func(s *Server, obj, old runtime.Object) field.ErrorList {
			previous, _ := old.(T)
			var f faults
			rules(s, &f, obj.(T), previous)
			return field.ErrorList(f)
		}
	}
	return m
}

func builtinModels() map[string]model {
	deployment := newModel(defaultDeployment, deploymentRules)
	deployment.generationMetadata = "annotations"
	definition := newModel(apiextensionsv1.SetObjectDefaults_CustomResourceDefinition, definitionRules)
	definition.qualifiedFinalizers = false
	return map[string]model{
		"ClusterRoleBinding":       newModel(defaultClusterRoleBinding, clusterRoleBindingRules),
		"ConfigMap":                newModel(nil, configMapRules),
		"CronJob":                  newModel(defaultCronJob, cronJobRules),
		"CustomResourceDefinition": definition,
		"DaemonSet":                newModel(defaultDaemonSet, daemonSetRules),
		"Deployment":               deployment,
		"EndpointSlice":            {generationMetadata: "labels", qualifiedFinalizers: true},
		"Job":                      newModel(defaultJob, jobRules),
		"Namespace":                newModel(defaultNamespace, namespaceRules),
		"NetworkPolicy":            newModel(defaultNetworkPolicy, nil),
		"PersistentVolumeClaim":    newModel(defaultClaim, claimRules),
		"Pod":                      newModel(defaultPod, podRules),
		"ReplicaSet":               newModel(defaultReplicaSet, replicaSetRules),
		"RoleBinding":              newModel(defaultRoleBinding, roleBindingRules),
		"Secret":                   newModel(defaultSecret, secretRules),
		"Service":                  newModel(defaultService, serviceRules),
		"StatefulSet":              newModel(defaultStatefulSet, statefulSetRules),
	}
}

// applyRules completes and validates obj as its kind demands. The caller holds the lock.
func (s *Server) applyRules(res *resource, obj, old *object) (*object, field.ErrorList, error) {
	if res.custom != nil {
		errs := res.custom.validate(obj, old)
		if old == nil { // a real server fills in a defaulted status as it reads the object back
			defaulting.Default(obj.Object, res.custom.structure)
		}
		return obj, errs, nil
	}
	if res.model.rules == nil {
		return obj, nil, nil
	}
	typed, err := res.toTyped(bare(obj))
	var previous runtime.Object
	if err == nil && old != nil {
		previous, err = res.toTyped(bare(old))
	}
	if err != nil {
		return nil, nil, err
	}
	errs := res.model.rules(s, typed, previous)
	ruled, err := res.fromTyped(typed)
	if err != nil {
		return nil, nil, err
	}
	restoreManagers(ruled, obj)
	return ruled, errs, nil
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

// orPointer sets an optional field that is absent.
func orPointer[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

var specPath = field.NewPath("spec")

// faults collects what is wrong with an object.
type faults field.ErrorList

func (f *faults) add(errs ...*field.Error) { *f = append(*f, errs...) }

func (f *faults) require(present bool, path *field.Path) {
	if !present {
		f.add(field.Required(path, ""))
	}
}

func (f *faults) forbid(happened bool, path *field.Path, why string) {
	if happened {
		f.add(field.Forbidden(path, why))
	}
}

// check records the complaints of a syntax check such as IsDNS1123Label.
func (f *faults) check(path *field.Path, value any, complaints ...string) {
	for _, c := range complaints {
		f.add(field.Invalid(path, value, c))
	}
}

func (f *faults) immutable(path *field.Path, now, was any) {
	f.add(validation.ValidateImmutableField(now, was, path)...)
}

func oneOf[T ~string](f *faults, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		f.add(field.NotSupported(path, value, allowed))
	}
}
