package children

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// The annotations by which people steer what happens to children.
const (
	// PruneAnnotation on a child is [PruneDisabled] or [PruneEnabled].
	PruneAnnotation = "trimtab.dev/prune"
	// AdoptAnnotation hands an object that nothing controls to the owner that it names: NAMESPACE/NAME, a UID, or just
	// NAME if the owner is cluster-scoped or in the object's namespace. It is removed on adoption.
	AdoptAnnotation = "trimtab.dev/adopt"
	// OrphanAnnotation on an owner lets it go and leave children behind: "all", or only the "unreachable" ones.
	OrphanAnnotation = "trimtab.dev/orphan"
	// IgnoreFieldsAnnotation on a desired or a live child has paths as [IgnoreFields] takes them, separated by commas.
	IgnoreFieldsAnnotation = "trimtab.dev/ignore-fields"
)

// The values of [PruneAnnotation].
const (
	// PruneDisabled keeps a child from being pruned, replaced or deleted with its owner. It is the default for
	// PersistentVolumeClaims, PersistentVolumes, Namespaces and CustomResourceDefinitions.
	PruneDisabled = "disabled"
	// PruneEnabled lets one of those kinds be deleted like any other.
	PruneEnabled = "enabled"
)

// Owner is whose child an object is.
type Owner struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	// UID is empty for an object that was retained when its owner was deleted.
	UID types.UID
	// Cluster is what the owner calls the object's cluster, and is empty for its own.
	Controller, Set, Cluster string
}

// OwnerOf reads an object's annotations, and makes no request, so the owner may have gone. It returns false for an
// object that is not a child, and for a copy of one.
func OwnerOf(obj reconciler.Object) (Owner, bool) {
	tag, tagged := ownership.TagOf(idOf(obj), obj)
	owner, named := ownership.OwnerOf(obj)
	if !tagged || !named {
		return Owner{}, false
	}
	return Owner{owner.Kind, owner.Namespace, owner.Name, tag.UID, tag.Controller, tag.Set, tag.Cluster}, true
}

// IsRetained reports whether a child stays when it leaves the list or loses its owner.
func IsRetained(obj reconciler.Object) bool { return ownership.Retained(idOf(obj), obj) }

// OwnerLabel is the key of the label in which a controller's children have their owner's UID.
func OwnerLabel(controller string) string { return ownership.LabelPrefix + controller }

// IsOwnershipKey reports whether a label or annotation is one that this package puts on children.
func IsOwnershipKey(key string) bool { return ownership.IsKey(key) }

func idOf(obj reconciler.Object) ownership.ID {
	// An unknown kind matches nothing.
	kind, _ := kube.KindOf(obj)
	return ownership.ID{Kind: kind.GroupKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}
