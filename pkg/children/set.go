package children

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/health"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Set is a named group of children, of which each owner has its own. It is safe for concurrent use, so one reconcile can sync
// several clusters at once.
type Set struct {
	def *definition
	// cluster is empty for the process's own, and account, as NAMESPACE/NAME, for the connection's own identity.
	cluster, account string
	err              error
}

// definition is what a constructor has said of a set.
type definition struct {
	group            *setGroup
	name             string
	kinds            []schema.GroupVersionKind
	connect          Connector
	finalize, shared bool
	health           []health.Rule
	// beforeCleanup is nil if there is no hook.
	beforeCleanup func(context.Context, reconciler.Object) error
}

// Connector finds the cluster that a name stands for. It is also called once the owner is being deleted, perhaps by a
// process that has never synced it. It should keep its connections, since each has its own watches.
type Connector func(ctx context.Context, owner reconciler.Object, cluster string) (*watch.Cluster, error)

// NewSet makes a set in a controller's constructor, which fails if anything is wrong with it. The name is a DNS label.
//
// kinds are empty objects of the kinds that the set usually holds in the process's own cluster. They are watched from
// the start, in their Go types, and need no record on the owner. Any other kind can be synced too.
func NewSet(ctx context.Context, name string, kinds ...reconciler.Object) *Set {
	scope := host.ScopeFrom(ctx)
	if scope == nil || !scope.Building() {
		return &Set{err: errors.New("children.NewSet needs the context of a constructor")}
	}
	def, err := groupOf(scope).define(name, kinds)
	if err != nil {
		err = fmt.Errorf("the set of children %q: %w", name, err)
		scope.Fail(err)
	}
	return &Set{def: def, err: err}
}

// WithClusters lets the set have children in other clusters: see [Set.In]. Call it in the constructor.
func (s *Set) WithClusters(connect Connector) *Set {
	return s.configure("WithClusters", func(def *definition) { def.connect = connect })
}

// WithFinalizer holds each owner's deletion until the controller has seen it, so that [PruneAnnotation] works however
// late it is added. By default only owners with children that no ownerReference can reach get the finalizer. Call it in
// the constructor.
func (s *Set) WithFinalizer() *Set {
	return s.configure("WithFinalizer", func(def *definition) { def.finalize = true })
}

// WithTypes caches children of these kinds in their Go types, which take a fraction of the memory. Unlike the kinds given
// to [NewSet], they are watched only while they are used. Call it in the constructor.
func (s *Set) WithTypes(kinds ...reconciler.Object) *Set {
	return s.configure("WithTypes", func(def *definition) {
		for _, example := range kinds {
			if _, err := def.group.learn(example); err != nil {
				def.group.scope.Fail(fmt.Errorf("the set of children %q: %w", def.name, err))
			}
		}
	})
}

// WithSharedObjects is for a set that lists many unstructured objects, and changes none of them during a reconcile.
// Each [Child.Object] is then the cache's own, whatever Go type was listed, and a [Set.Sync] of the very objects that
// [Set.Plan] was last given goes on from what that found. Call it in the constructor.
func (s *Set) WithSharedObjects() *Set {
	return s.configure("WithSharedObjects", func(def *definition) { def.shared = true })
}

// WithHealth replaces the built-in health rules for some kinds. Call it in the constructor.
func (s *Set) WithHealth(rules ...health.Rule) *Set {
	return s.configure("WithHealth", func(def *definition) { def.health = append(def.health, rules...) })
}

// BeforeCleanup calls hook for a terminating owner that has this package's finalizer and does not orphan its children.
// That is after the reconciler's Finalize, and the clean-up starts once the hook returns nil. The hook can sync, to
// remove children in some order, with the same [Set.As] as in Reconcile. A hook that fails is skipped if the owner has
// [OrphanAnnotation]. Call it in the constructor.
func (s *Set) BeforeCleanup(hook func(ctx context.Context, owner reconciler.Object) error) *Set {
	return s.configure("BeforeCleanup", func(def *definition) { def.beforeCleanup = hook })
}

func (s *Set) configure(method string, change func(*definition)) *Set {
	if s.check() != nil {
		return s
	}
	if !s.def.group.scope.Building() {
		return &Set{err: fmt.Errorf("%s must be called in the constructor", method)}
	}
	change(s.def)
	return s
}

// In returns the same set in another cluster, which its [Connector] finds by name.
func (s *Set) In(cluster string) *Set {
	in := *s
	if in.cluster = cluster; cluster == "" {
		in.err = errors.Join(in.err, errors.New("the name of the children's cluster is empty"))
	}
	return &in
}

// As returns the same set, written by impersonating a ServiceAccount. The account is recorded on the owner, and also
// cleans up after it. Watches keep the connection's own permissions.
func (s *Set) As(namespace, serviceAccount string) *Set {
	as := *s
	as.account = namespace + "/" + serviceAccount
	as.err = errors.Join(as.err, inventory.CheckAccount(as.account))
	return &as
}

func (s *Set) check() error {
	if s == nil || s.def == nil && s.err == nil {
		return errors.New("the set of children is a zero value: make it with children.NewSet")
	}
	return s.err
}
