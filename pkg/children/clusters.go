package children

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/inventory"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Clusters names the other clusters in which an owner may still have children of this set, sorted. To leave one, sync
// it with no objects until it is no longer named, or call [Set.Abandon].
func (s *Set) Clusters(owner reconciler.Object) []string {
	var names []string
	for _, r := range s.entries(owner) {
		if r.Set == s.def.name && r.Cluster != "" {
			names = append(names, r.Cluster)
		}
	}
	slices.Sort(names)
	return names
}

// Tracks reports whether an owner's inventory has this set, in any cluster. A set that needs no inventory is not in it.
func (s *Set) Tracks(owner reconciler.Object) bool {
	return slices.ContainsFunc(s.entries(owner), func(e inventory.Entry) bool { return e.Set == s.def.name })
}

// entries reads the inventory as the owner's reconcile has it, if one is in progress. Sync reports one that cannot be read.
func (s *Set) entries(owner reconciler.Object) []inventory.Entry {
	if s.check() != nil {
		return nil
	}
	g := s.def.group
	if st := g.owners.activeState(owner.GetUID()); st != nil {
		if entries, err := st.entries(st.run); err == nil {
			return entries
		}
	}
	entries, _ := inventory.Parse(owner.GetAnnotations()[g.inventories.Key])
	return entries
}

// ClustersOf is [Set.Clusters] for every set of every controller. It is for code that must know whether a cluster is
// still in use, and is not the owner's controller.
func ClustersOf(owner reconciler.Object) []string {
	var names []string
	for _, r := range remoteEntries(owner) {
		names = append(names, r.Cluster)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Place is where an owner may have children in another cluster. Namespace is empty for a cluster-scoped kind.
type Place struct {
	Cluster   string
	Kind      schema.GroupKind
	Namespace string
}

// PlacesOf is [ClustersOf] by kind and namespace, in no order. A place is recorded before its first child is created,
// and forgotten after its last has gone.
func PlacesOf(owner reconciler.Object) []Place {
	var places []Place
	for _, r := range remoteEntries(owner) {
		for _, p := range r.Places {
			places = append(places, Place{r.Cluster, p.Kind.GroupKind(), p.Namespace})
		}
	}
	return places
}

func remoteEntries(owner reconciler.Object) []inventory.Entry {
	var all []inventory.Entry
	for key, text := range owner.GetAnnotations() {
		if strings.HasPrefix(key, ownership.InventoryPrefix) {
			entries, _ := inventory.Parse(text)
			all = append(all, entries...)
		}
	}
	return slices.DeleteFunc(all, func(e inventory.Entry) bool { return e.Cluster == "" })
}
