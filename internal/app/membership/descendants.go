package membership

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// maxAncestors bounds a walk up the controllers of an object.
const maxAncestors = 8

// WithoutDescendants drops the members that another member controls, directly or through objects that are not selected.
func WithoutDescendants(ctx context.Context, catalog *Catalog, members []Member) []Member {
	f := ownerGraph{catalog: catalog, selected: make(map[types.UID]metav1.Object, len(members)), others: map[types.UID]metav1.Object{}}
	for _, m := range members {
		if m.Object != nil {
			f.selected[m.Object.GetUID()] = m.Object
		}
	}
	return slices.DeleteFunc(members, func(m Member) bool { return m.Object != nil && f.descends(ctx, m.Object) })
}

type ownerGraph struct {
	catalog *Catalog
	// others holds the controllers that are not selected, and nil for those that cannot be found.
	selected, others map[types.UID]metav1.Object
}

func (f ownerGraph) descends(ctx context.Context, obj metav1.Object) bool {
	found, ancestor := false, obj
	for range maxAncestors {
		if ancestor = f.controllerOf(ctx, ancestor); ancestor == nil {
			break
		}
		if ancestor.GetUID() == obj.GetUID() {
			return false // Objects that control each other all count, or none would.
		}
		found = found || f.selected[ancestor.GetUID()] != nil
	}
	return found
}

func (f ownerGraph) controllerOf(ctx context.Context, obj metav1.Object) metav1.Object {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return nil
	}
	if owner, ok := f.selected[ref.UID]; ok {
		return owner
	}
	if _, ok := f.others[ref.UID]; !ok {
		f.others[ref.UID] = nil
		if kind, ok := f.catalog.Lookup(kindOf(*ref)); ok {
			// If the read fails the object counts for now, and the key is queued when it works.
			if owner, err := open(ctx, kind).get(ctx, obj.GetNamespace(), ref.Name); err == nil && owner.Object.GetUID() == ref.UID {
				f.others[ref.UID] = owner.Object
			}
		}
	}
	return f.others[ref.UID]
}

func kindOf(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}
