package children

import (
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/metric"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/injection"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/instruments"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// family is what the sets of one controller share.
type family struct {
	scope *host.Scope
	// label is the key under which a child has its owner's UID.
	label string

	// Both are fixed once the constructor has returned.
	sets  []*definition
	types map[schema.GroupVersionKind]kube.Object

	inventories *inventory.Store
	views       views
	owners      owners
	probes      client.Probes
	contested   metric.Int64Counter
}

type families struct{ byScope sync.Map }

func familyOf(scope *host.Scope) *family {
	all := host.Shared(scope.Host, func() *families { return &families{} })
	if known, ok := all.byScope.Load(scope); ok {
		return known.(*family)
	}
	f := &family{scope: scope, label: OwnerLabel(scope.Name), types: map[schema.GroupVersionKind]kube.Object{}}
	f.views.family, f.views.narrow = f, injection.HasNamespaceScope(scope.Context())
	f.inventories = &inventory.Store{
		Scope: scope, Key: ownership.InventoryPrefix + scope.Name, Narrow: f.views.narrow,
		Finalizes: func(set string) bool { def := f.set(set); return def != nil && def.finalize },
	}
	var err error
	f.contested, err = scope.Host.MeterProvider.Meter(instruments.Scope).Int64Counter("trimtab.children.contested",
		metric.WithDescription("Times that a child became contested, because another writer keeps changing one of its fields."))
	if err != nil {
		scope.Fail(err)
	}
	scope.Cleanups = append(scope.Cleanups, host.Cleanup{Finalizer: f.inventories.Key, Run: f.cleanUp, Observe: f.observe, Begin: f.begin})
	all.byScope.Store(scope, f)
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
		if !f.views.narrow {
			f.views.open(viewKey{cluster: f.scope.Host.Cluster, kind: kind}, true)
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
		if err == nil && f.types[kind] == nil {
			f.types[kind] = client.EmptyLike(example)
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

// setOrFormer has a stand-in for a set that only an earlier version of the controller had.
func (f *family) setOrFormer(name string) *definition {
	if def := f.set(name); def != nil {
		return def
	}
	def := &definition{family: f, name: name}
	if i := slices.IndexFunc(f.sets, func(def *definition) bool { return def.connect != nil }); i >= 0 {
		def.connect = f.sets[i].connect
	}
	return def
}
