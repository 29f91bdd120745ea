package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/apply"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/prune"
	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// session is the access to one set of one owner in one cluster.
type session struct {
	ownership.Scope
	def *definition
	// state is nil in a [Preview], which has no caches.
	state *state
	// client has no Cluster in another cluster, until connect has found it.
	client client.Client
	// entry is the inventory's, as the session last read or stored it.
	entry inventory.Entry
}

// open starts a session for the reconcile that ctx belongs to. A reconcile can start one exclusive session on a set.
func (s *Set) open(ctx context.Context, owner reconciler.Object, exclusive bool) (*session, error) {
	if err := s.check(); err != nil {
		return nil, reconciler.Permanent(err)
	}
	var st *state
	if run := loop.From(ctx); run != nil {
		st, _ = run.Epilogue.(*state)
	}
	switch {
	case st == nil || st.group != s.def.group:
		return nil, reconciler.Permanent(fmt.Errorf("the set %q needs the context of its own controller's Reconcile or Finalize", s.def.name))
	case isNil(owner) || owner.GetUID() != st.owner.UID:
		return nil, reconciler.Permanent(fmt.Errorf("the owner of the set %q must be the object that is being reconciled", s.def.name))
	case exclusive && !st.claim(s.def.name, s.cluster):
		return nil, reconciler.Permanent(fmt.Errorf("the set %q is synced twice in one reconcile, and each would prune what the other "+
			"lists: list everything in one call, or make two sets", s.def.name))
	}
	opened, err := st.newSession(ctx, s.def, s.cluster)
	// The recorded account is not trusted for writes, since whoever edits the owner can change the record.
	if err == nil {
		opened.Account, opened.client.Account = s.account, s.account
	}
	return opened, err
}

// newSession returns a session that acts as the recorded account.
func (st *state) newSession(ctx context.Context, def *definition, cluster string) (*session, error) {
	g := st.group
	s := &session{def: def, state: st, Scope: ownership.Scope{Owner: &st.owner, Controller: g.scope.Name, Set: def.name, Cluster: cluster, Label: g.label}}
	err := st.withInventory(ctx, func(inv *inventory.Inventory) error {
		s.entry, _ = inv.Entry(def.name, cluster)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.Account = s.entry.Account
	s.client = client.Client{Manager: s.Controller, Account: s.Account, Types: g.types}
	if cluster == "" {
		s.client.Cluster = g.scope.Host.Cluster
	}
	return s, nil
}

func (s *session) connect(ctx context.Context) error {
	if s.client.Cluster != nil {
		return nil
	}
	if s.def.connect == nil {
		return reconciler.Permanent(fmt.Errorf("the set %q cannot reach other clusters: call WithClusters in the constructor", s.Set))
	}
	remote, err := s.def.connect(ctx, s.state.seen.DeepCopyObject().(kube.Object), s.Cluster)
	if err != nil {
		return err
	}
	if remote == nil {
		return errors.New("the set's Connector returned no cluster")
	}
	s.client.Cluster = host.ClusterOf(remote)
	return nil
}

// explain adds the cluster to an error.
func (s *session) explain(err error) error {
	if err == nil || s.Cluster == "" {
		return err
	}
	return fmt.Errorf("cluster %s: %w", s.Cluster, err)
}

func (s *session) pruner() prune.Pruner { return prune.Pruner{Scope: &s.Scope, Client: s.client} }

func (s *session) applier() *apply.Applier {
	return &apply.Applier{
		Scope: &s.Scope, Client: s.client, Predecessors: s.entry.Owners,
		Confirm: func(ctx context.Context) error {
			if s.state == nil {
				return nil
			}
			return s.state.confirm(ctx)
		},
		Exists: func(ctx context.Context, other *ownership.Owner) (bool, error) {
			home := s.client
			if s.state != nil {
				home = s.state.home()
			} else if s.Cluster != "" {
				return true, nil
			}
			obj, err := findOwner(ctx, home, other)
			return obj != nil, err
		},
	}
}

// maxOwners bounds the UIDs that an entry keeps of an owner that is restored again and again.
const maxOwners = 3

// store changes the inventory's entry.
func (s *session) store(ctx context.Context, places []inventory.Place, jobs map[string]inventory.Job) error {
	e := inventory.Entry{Set: s.Set, Cluster: s.Cluster, Account: s.Account, Places: places, Owners: s.entry.Owners, Jobs: jobs}
	if s.Cluster != "" && !slices.Contains(e.Owners, s.Owner.UID) {
		e.Owners = append(slices.Clone(e.Owners[max(0, len(e.Owners)+1-maxOwners):]), s.Owner.UID)
	}
	return s.put(ctx, e, s.def.finalize && s.Cluster == "" && !s.Owner.Terminating)
}

// abandon removes the inventory's entry.
func (s *session) abandon(ctx context.Context) error {
	return s.put(ctx, inventory.Entry{Set: s.Set, Cluster: s.Cluster}, false)
}

func (s *session) put(ctx context.Context, e inventory.Entry, keep bool) error {
	err := s.state.withInventory(ctx, func(inv *inventory.Inventory) error { return inv.Put(ctx, e, keep) })
	if err == nil {
		s.entry = e
	}
	return err
}

// watchesAllNamespaces reports whether one place stands for a kind in every namespace.
func (s *session) watchesAllNamespaces() bool {
	return s.Cluster == "" && s.Owner.Namespace == "" && (s.state == nil || !s.state.group.views.narrow)
}

// implied reports whether a later process would look in a place without a record of it.
func (s *session) implied(p inventory.Place) bool {
	return s.Cluster == "" && p.Namespace == s.Owner.Namespace && (p.Namespace != "" || s.watchesAllNamespaces()) &&
		slices.ContainsFunc(s.def.kinds, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == p.Kind.GroupKind() })
}

// places yields the recorded places, and then those that the declared kinds imply.
func (s *session) places(yield func(inventory.Place) bool) {
	for _, p := range s.entry.Places {
		if !yield(p) {
			return
		}
	}
	for _, kind := range s.def.kinds {
		if p := (inventory.Place{Kind: kind, Namespace: s.Owner.Namespace}); s.implied(p) && !s.entry.Has(p) && !yield(p) {
			return
		}
	}
}

// locate finds where a place's kind is served.
func (s *session) locate(ctx context.Context, p inventory.Place) (resource kube.Resource, served bool, err error) {
	resource, served, err = s.client.Locate(ctx, p.Kind)
	return resource, served && (resource.Namespaced || p.Namespace == ""), err
}

func (s *session) selector() string { return s.Label + "=" + string(s.Owner.UID) }

// own drops the objects that only have the owner's label. What is left may be in any set.
func (s *session) own(kind schema.GroupKind, resource kube.Resource, objs []kube.Object) []ownership.Child {
	own := make([]ownership.Child, 0, len(objs))
	for _, obj := range objs {
		if id := (ownership.ID{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}); s.SetOf(id, obj) != "" {
			own = append(own, ownership.Child{Ref: ownership.Ref{ID: id, Resource: resource}, Object: obj})
		}
	}
	return own
}

func (s *session) inSet(child ownership.Child) bool { return s.SetOf(child.ID, child.Object) == s.Set }

// liveList asks the server for the metadata of the set's children in a place.
func (s *session) liveList(ctx context.Context, p inventory.Place, resource kube.Resource) ([]ownership.Child, error) {
	objs, err := s.client.ListMetadata(ctx, resource.Path(p.Namespace, ""), s.selector())
	if apierrors.IsNotFound(err) {
		// The CRD has gone or changed, which the next attempt finds out.
		s.client.Cluster.Forget(resource.GroupVersionResource)
		err = kube.ErrStale
	}
	if err != nil {
		return nil, describe(fmt.Errorf("listing %s: %w", p, err))
	}
	return slices.DeleteFunc(s.own(p.Kind.GroupKind(), resource, objs), func(c ownership.Child) bool { return !s.inSet(c) }), nil
}

// liveListAll is liveList for every place. Beside an error it returns what it did find.
func (s *session) liveListAll(ctx context.Context) (all []ownership.Child, err error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	var errs []error
	for p := range s.places {
		resource, served, err := s.locate(ctx, p)
		if served {
			var some []ownership.Child
			some, err = s.liveList(ctx, p, resource)
			all = append(all, some...)
		}
		if errs = appendError(errs, err); client.Unanswered(err) {
			break
		}
	}
	return all, errors.Join(errs...)
}

func (s *session) key(id ownership.ID) childKey { return childKey{s.Set, s.Cluster, id} }

func (s *session) recall(id ownership.ID) memory {
	if s.state == nil {
		return memory{}
	}
	return s.state.group.owners.recall(s.Owner.UID, s.key(id))
}

func (s *session) remember(id ownership.ID, change func(*memory)) {
	if s.state != nil {
		s.state.group.owners.remember(s.Owner.UID, s.key(id), change)
	}
}
