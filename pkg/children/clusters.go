package children

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// Clusters names the other clusters in which an owner may still have children of this set, sorted. To leave one, sync
// it with no objects until it is no longer named, or call [Set.Abandon].
func (s *Set) Clusters(owner reconciler.Object) []string {
	if s.check() != nil {
		return nil
	}
	// Sync reports an inventory that cannot be read.
	records, _ := s.def.family.inventoryOf(owner)
	var names []string
	for _, r := range records {
		if r.Set == s.def.name && r.Cluster != "" {
			names = append(names, r.Cluster)
		}
	}
	slices.Sort(names)
	return names
}

// ClustersOf is [Set.Clusters] for every set of every controller. It is for code that must know whether a cluster is
// still in use, and is not the owner's controller.
func ClustersOf(owner reconciler.Object) []string {
	var names []string
	for _, r := range remoteRecords(owner) {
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
	for _, r := range remoteRecords(owner) {
		for _, p := range r.Places {
			places = append(places, Place{r.Cluster, p.kind.GroupKind(), p.namespace})
		}
	}
	return places
}

func remoteRecords(owner reconciler.Object) []record {
	var all []record
	for key := range owner.GetAnnotations() {
		if strings.HasPrefix(key, inventoryPrefix) {
			records, _ := (&family{key: key}).inventoryOf(owner)
			all = append(all, records...)
		}
	}
	return slices.DeleteFunc(all, func(r record) bool { return r.Cluster == "" })
}
