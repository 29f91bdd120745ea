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

// setGroup is what the sets of one controller share.
type setGroup struct {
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

type setGroups struct{ byScope sync.Map }

func groupOf(scope *host.Scope) *setGroup {
	all := host.Shared(scope.Host, func() *setGroups { return &setGroups{} })
	if known, ok := all.byScope.Load(scope); ok {
		return known.(*setGroup)
	}
	g := &setGroup{scope: scope, label: OwnerLabel(scope.Name), types: map[schema.GroupVersionKind]kube.Object{}}
	g.views.group, g.views.narrow = g, injection.HasNamespaceScope(scope.Context())
	g.inventories = &inventory.Store{
		Scope: scope, Key: ownership.InventoryPrefix + scope.Name, Narrow: g.views.narrow,
		Finalizes: func(set string) bool { def := g.set(set); return def != nil && def.finalize },
	}
	var err error
	g.contested, err = scope.Host.MeterProvider.Meter(instruments.Scope).Int64Counter("trimtab.children.contested",
		metric.WithDescription("Times that a child became contested, because another writer keeps changing one of its fields."))
	if err != nil {
		scope.Fail(err)
	}
	scope.Cleanups = append(scope.Cleanups, host.Cleanup{Finalizer: g.inventories.Key, Run: g.cleanUp, Observe: g.observe, Begin: g.begin})
	all.byScope.Store(scope, g)
	return g
}

func (g *setGroup) define(name string, examples []reconciler.Object) (*definition, error) {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return nil, errors.New(problems[0])
	}
	if g.set(name) != nil {
		return nil, errors.New("the controller already has a set of that name")
	}
	def := &definition{group: g, name: name}
	for _, example := range examples {
		kind, err := g.learn(example)
		if err != nil {
			return nil, err
		}
		def.kinds = append(def.kinds, kind)
		if !g.views.narrow {
			g.views.open(viewKey{cluster: g.scope.Host.Cluster, kind: kind}, true)
		}
	}
	g.sets = append(g.sets, def)
	return def, nil
}

// learn returns an example's kind, and notes its Go type for the caches.
func (g *setGroup) learn(example reconciler.Object) (schema.GroupVersionKind, error) {
	if isNil(example) {
		return schema.GroupVersionKind{}, errors.New("a kind is nil: give an empty object")
	}
	kind, err := kube.KindOf(example)
	switch example.(type) {
	case *unstructured.Unstructured, *metav1.PartialObjectMetadata:
	default:
		if err == nil && g.types[kind] == nil {
			g.types[kind] = client.EmptyLike(example)
		}
	}
	return kind, err
}

// set is nil for a name that only an inventory knows.
func (g *setGroup) set(name string) *definition {
	if i := slices.IndexFunc(g.sets, func(def *definition) bool { return def.name == name }); i >= 0 {
		return g.sets[i]
	}
	return nil
}

// setOrFormer has a stand-in for a set that only an earlier version of the controller had.
func (g *setGroup) setOrFormer(name string) *definition {
	if def := g.set(name); def != nil {
		return def
	}
	def := &definition{group: g, name: name}
	if i := slices.IndexFunc(g.sets, func(def *definition) bool { return def.connect != nil }); i >= 0 {
		def.connect = g.sets[i].connect
	}
	return def
}
