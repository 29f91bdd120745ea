package membership

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/componentkind"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Kind is a kind that can be watched, in one version.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
}

// Resource is where the kind is served.
func (k Kind) Resource() schema.GroupVersionResource { return k.GroupVersion().WithResource(k.Plural) }

// Catalog is what a cluster serves at one time. It never changes.
type Catalog struct {
	// Kinds is sorted by group and kind, and Inferred is the part that is selected from when no kinds are named.
	Kinds, Inferred []Kind
	// Broken names the groups whose API does not answer, sorted.
	Broken []string
	// Index resolves the componentKinds of app.k8s.io.
	Index *componentkind.Index

	byName map[schema.GroupKind]Kind
	// These track the lists that cover every kind. They go with the catalog, and with them the informers of deleted CRDs.
	namespaced, clusterScoped, owned watch.Group
}

// bookkeeping holds the kinds that record or mirror something else, often with its labels, and are no part of it.
var bookkeeping = []string{
	"Event", "Event.events.k8s.io", "Endpoints", "EndpointSlice.discovery.k8s.io", "ControllerRevision.apps", "StoredRevision.trimtab.dev",
	"Lease.coordination.k8s.io", "LeaseCandidate.coordination.k8s.io", "IPAddress.networking.k8s.io",
	"CSIStorageCapacity.storage.k8s.io", "CSINode.storage.k8s.io", "VolumeAttachment.storage.k8s.io",
	"ResourceSlice.resource.k8s.io", "CertificateSigningRequest.certificates.k8s.io",
	"ClusterTrustBundle.certificates.k8s.io", "PodCertificateRequest.certificates.k8s.io",
	"CiliumEndpoint.cilium.io", "CiliumIdentity.cilium.io",
}

func newCatalog(kinds map[schema.GroupKind]Kind, broken []string) *Catalog {
	c := &Catalog{
		byName: kinds, Broken: broken,
		namespaced: watch.NewGroup("any kind"), clusterScoped: watch.NewGroup("any cluster-scoped kind"), owned: watch.NewGroup("any ownable kind"),
	}
	c.Kinds = slices.SortedFunc(maps.Values(kinds), func(a, b Kind) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind))
	})
	var named []componentkind.Kind
	for _, k := range c.Kinds {
		named = append(named, componentkind.Kind{GroupKind: k.GroupKind(), Plural: k.Plural, Namespaced: k.Namespaced})
		if !slices.Contains(bookkeeping, k.GroupKind().String()) {
			c.Inferred = append(c.Inferred, k)
		}
	}
	c.Index = componentkind.NewIndex(named)
	return c
}

// Lookup finds a kind by its exact name.
func (c *Catalog) Lookup(name schema.GroupKind) (Kind, bool) {
	k, ok := c.byName[name]
	return k, ok
}

func (c *Catalog) equal(other *Catalog) bool {
	return other != nil && slices.Equal(c.Kinds, other.Kinds) && slices.Equal(c.Broken, other.Broken)
}
