package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/internal/loop"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// state is what the syncs of one reconcile share.
type state struct {
	group *setGroup
	run   *loop.Run
	// seen is the owner as the reconcile began with it. It is never the reconciler's copy, which that may be changing.
	seen  kube.Object
	owner ownership.Owner
	err   error

	// mu also guards the reconcile's Subject.
	mu sync.Mutex
	// inventory is nil until it is needed.
	inventory *inventory.Inventory
	// claimed has the sets that have been synced or released, as SET/CLUSTER.
	claimed []string
	// synced has the listings whose whole list is known, and deferred those of them that have yet to prune.
	synced   []*listing
	deferred []*syncer
	// planned has the last plan of each set and cluster that a sync can go on from.
	planned []planned
	// absent has what Peek has reported as absent.
	absent  []*absence
	requeue time.Duration
}

func (g *setGroup) begin(run *loop.Run) { g.newState(run) }

func (g *setGroup) newState(run *loop.Run) *state {
	obj := run.Subject.Stored()
	kind, err := kube.KindOf(obj)
	st := &state{
		group: g, run: run, seen: obj, err: reconciler.Permanent(err),
		owner: ownership.Owner{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), Terminating: ownership.Terminating(obj)},
	}
	// The clean-up follows Finalize in one reconcile, and the cache does not show what that has written to the record.
	if earlier, ok := run.Epilogue.(*state); ok {
		st.inventory = earlier.inventory
	}
	run.Epilogue = st
	g.owners.setActive(st.owner.UID, st)
	return st
}

// withInventory calls f under the lock.
func (st *state) withInventory(ctx context.Context, f func(*inventory.Inventory) error) (err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.err != nil {
		return st.err
	}
	if st.inventory == nil {
		loaded, err := st.group.inventories.Load(ctx, st.run.Subject, &st.owner)
		if err != nil {
			return err
		}
		st.inventory = loaded
	}
	return f(st.inventory)
}

func (st *state) entries(ctx context.Context) (entries []inventory.Entry, err error) {
	err = st.withInventory(ctx, func(inv *inventory.Inventory) error {
		entries = inv.Entries()
		return nil
	})
	return entries, err
}

// claim reports whether this is the reconcile's first sync of a set in a cluster.
func (st *state) claim(set, cluster string) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	name := set + "/" + cluster
	if slices.Contains(st.claimed, name) {
		return false
	}
	st.claimed = append(st.claimed, name)
	return true
}

// syncedIn returns the listings of a cluster so far.
func (st *state) syncedIn(cluster string) []*listing {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(st.synced), func(l *listing) bool { return l.Cluster != cluster })
}

// publish makes a listing known to the other syncs, unless one of those lists one of its objects.
func (st *state) publish(l *listing) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, other := range st.synced {
		for _, it := range l.items {
			if other.Cluster == l.Cluster && other.byID[it.ID] != nil {
				return reconciler.Permanent(fmt.Errorf("%s is listed in both the sets %q and %q", it.ID, other.Set, l.Set))
			}
		}
	}
	st.synced = append(st.synced, l)
	return nil
}

// complete reports whether every set that could list a child in a cluster has been synced.
func (st *state) complete(cluster string) bool {
	missing := -len(st.syncedIn(cluster))
	for _, def := range st.group.sets {
		if cluster == "" || def.connect != nil {
			missing++
		}
	}
	return missing == 0
}

// requeueAfter has the owner reconciled again within a delay. It does nothing outside a reconcile.
func (st *state) requeueAfter(delay time.Duration) {
	if st == nil {
		return
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if delay = max(delay, time.Millisecond); st.requeue == 0 || delay < st.requeue {
		st.requeue = delay
	}
}

// Finish prunes what had to wait for the other sets, and keeps safe the children of the sets that were not synced.
func (st *state) Finish(err error) error {
	defer st.group.owners.setActive(st.owner.UID, nil)
	verdict := loop.Judge(err)
	var errs []error
	for _, s := range st.deferred {
		// A reconcile that broke off might have listed these children in another set.
		if !verdict.Result.Failed() && !verdict.Backoff || st.complete(s.Cluster) {
			errs = appendError(errs, s.explain(s.prune(st.run, s.leftovers())))
			s.events.send(st.run)
		}
	}
	if !st.owner.Terminating {
		errs = appendError(errs, st.safeguard(st.run))
	}
	if st.requeue > 0 && (err != nil || !st.owner.Terminating) {
		errs = append(errs, reconciler.RequeueAfter(st.requeue))
	}
	if len(errs) == 0 {
		return err
	}
	return errors.Join(append([]error{err}, errs...)...)
}

// safeguard restores the inventory and honours protection where no sync has. It reports only failed writes and caches
// that are filling: what cannot be read is the concern of a reconcile that syncs the set.
func (st *state) safeguard(ctx context.Context) error {
	var errs []error
	if len(st.synced) == 0 {
		err := st.withInventory(ctx, func(inv *inventory.Inventory) error { return inv.Save(ctx) })
		if Classify(err) != Permanent {
			errs = appendError(errs, err)
		}
	}
	for _, def := range st.group.sets {
		if slices.ContainsFunc(st.synced, func(l *listing) bool { return l.def == def && l.Cluster == "" }) {
			continue
		}
		if s, unreadable := st.newSession(ctx, def, ""); unreadable == nil {
			errs = appendError(errs, s.listUnnamed(ctx).protect(ctx))
		}
	}
	return errors.Join(errs...)
}

func (st *state) home() client.Client { return client.Client{Cluster: st.group.scope.Host.Cluster} }

// findOwner asks the server for the metadata of an owner, and returns nil if that one no longer exists.
func findOwner(ctx context.Context, c client.Client, o *ownership.Owner) (kube.Object, error) {
	if err := (inventory.Place{Kind: o.Kind, Namespace: o.Namespace}).Check(); err != nil {
		return nil, err
	}
	resource, err := c.Resource(ctx, o.Kind)
	if err != nil {
		return nil, err
	}
	obj, err := c.Find(ctx, resource.Path(o.Namespace, ""), o.Name)
	if obj == nil || obj.GetUID() != o.UID {
		return nil, err
	}
	return obj, nil
}

// confirm fails if the reconcile has an outdated owner. It comes before each step that could cost an object: the owner
// may list it again by now, or have been deleted with the wish to leave its children behind.
func (st *state) confirm(ctx context.Context) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	now, err := findOwner(ctx, st.home(), &st.owner)
	if err != nil {
		return fmt.Errorf("checking that the owner is unchanged: %w", err)
	}
	if now == nil || ownership.Terminating(now) != st.owner.Terminating || st.edited(now) {
		return fmt.Errorf("the owner has changed: %w", kube.ErrStale)
	}
	return nil
}

// edited ignores a change of status where it can: a kind with no generation, such as ConfigMap, has only its version.
func (st *state) edited(now metav1.Object) bool {
	if now.GetGeneration() != st.seen.GetGeneration() {
		return true
	}
	if now.GetResourceVersion() == st.run.Subject.Stored().GetResourceVersion() {
		return false
	}
	authored := func(obj metav1.Object) map[string]string {
		annotations := maps.Clone(obj.GetAnnotations())
		maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, ownership.InventoryPrefix) })
		return annotations
	}
	return now.GetGeneration() == 0 || !maps.Equal(now.GetLabels(), st.seen.GetLabels()) || !maps.Equal(authored(now), authored(st.seen))
}

func appendError(errs []error, err error) []error {
	if err == nil {
		return errs
	}
	return append(errs, err)
}
