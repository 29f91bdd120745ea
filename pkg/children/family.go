package children

import (
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// family is what the sets of one controller share.
type family struct {
	scope *host.Scope
	home  *kube.Cluster
	// label is the key under which a child has its owner's UID. key names the owner's inventory and its finalizer.
	// Both end in the controller's name, so that two controllers of one owner never meet.
	label, key string
	// narrow is set in a process that may watch only namespace by namespace.
	narrow bool

	// Both are fixed once the constructor has returned.
	sets     []*definition
	examples map[schema.GroupVersionKind]kube.Object

	mu    sync.RWMutex
	views map[viewKey]*view
	// departing maps the UID of each terminating owner to whether it was ever seen with the orphan finalizer.
	departing sync.Map
}

type families struct{ byScope sync.Map }

func familyOf(scope *host.Scope) *family {
	all := host.Shared(scope.Host, func() *families { return &families{} })
	stored, known := all.byScope.LoadOrStore(scope, &family{
		scope: scope, home: scope.Host.Cluster,
		label: labelPrefix + scope.Name, key: inventoryPrefix + scope.Name,
		narrow:   injection.HasNamespaceScope(scope.Context()),
		examples: map[schema.GroupVersionKind]kube.Object{}, views: map[viewKey]*view{},
	})
	f := stored.(*family)
	if !known {
		scope.Cleanups = append(scope.Cleanups, host.Cleanup{Finalizer: f.key, Run: f.cleanUp, Observe: f.observe, Begin: f.begin})
	}
	return f
}

func (f *family) define(name string, examples []reconciler.Object) (*definition, error) {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return nil, errors.New(problems[0])
	}
	if f.set(name) != nil {
		return nil, errors.New("the controller already has a set of that name")
	}
	def := &definition{family: f, name: name}
	for _, example := range examples {
		kind, err := f.learn(example)
		if err != nil {
			return nil, err
		}
		def.kinds = append(def.kinds, kind)
		if !f.narrow {
			f.open(viewKey{cluster: f.home, kind: kind}, true)
		}
	}
	f.sets = append(f.sets, def)
	return def, nil
}

// learn returns an example's kind, and notes its Go type for the caches.
func (f *family) learn(example reconciler.Object) (schema.GroupVersionKind, error) {
	if isNil(example) {
		return schema.GroupVersionKind{}, errors.New("a kind is nil: give an empty object")
	}
	kind, err := kube.KindOf(example)
	switch example.(type) {
	case *unstructured.Unstructured, *metav1.PartialObjectMetadata:
	default:
		if err == nil && f.examples[kind] == nil {
			f.examples[kind] = emptyLike(example)
		}
	}
	return kind, err
}

// set is nil for a name that only an inventory knows.
func (f *family) set(name string) *definition {
	if i := slices.IndexFunc(f.sets, func(def *definition) bool { return def.name == name }); i >= 0 {
		return f.sets[i]
	}
	return nil
}

// former stands in for a set that only an earlier release of the controller had.
func (f *family) former(name string) *definition {
	def := &definition{family: f, name: name}
	if i := slices.IndexFunc(f.sets, func(def *definition) bool { return def.connect != nil }); i >= 0 {
		def.connect = f.sets[i].connect
	}
	return def
}
