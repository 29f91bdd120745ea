package uninstall

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// maxPasses bounds the contest with a writer that keeps undoing the release.
const maxPasses = 5

// inventoryPrefix begins the inventory annotation and the finalizer that package children puts on an owner.
const inventoryPrefix = "children.trimtab.dev/"

// makers are the bundled controllers that have children, by their owners' kind.
var makers = map[string]string{"Application": "application", "ApplicationBinding": "binding", "RemoteResource": "remoteresource"}

// release returns nil once a complete pass has found nothing to release, and no owner armed.
func (u *Uninstaller) release(ctx context.Context) error {
	var released, disarmed []dependents.Object
	for range maxPasses {
		owners, err := u.owners(ctx)
		if err != nil {
			return err
		}
		var problems []string
		if released, problems = u.sweep(ctx, owners, dependents.Write); len(problems) > 0 {
			return joined(problems)
		}
		disarmed = armed(owners)
		err = each(disarmed, func(o dependents.Object) error { return u.dropFinalizers(ctx, o, nil) })
		if err != nil || len(released)+len(disarmed) == 0 {
			return err
		}
	}
	if len(released) == 0 {
		return stillArmed(disarmed[0])
	}
	return fmt.Errorf("after %d passes something still ties objects to Trimtab's, such as %s: stop whatever writes it, "+
		"which may be a controller that runs with --leader-elect=false", maxPasses, released[0].Ref())
}

func (u *Uninstaller) sweep(ctx context.Context, owners []owner, mode dependents.Mode) (released []dependents.Object, problems []string) {
	// Discovery can still list a kind that an earlier run has deleted.
	kinds, problems := u.cluster.Discover(append([]string{group}, u.SkipGroups...)...)
	if len(problems) > 0 {
		problems = append(problems, "to go ahead without an API group in which no Application has objects, give --skip-group GROUP")
	}
	for _, crd := range u.parts {
		if crd.role == defining && crd.DeletionTimestamp == nil {
			kinds = append(kinds, crd.defines)
		}
	}
	t := u.tiesTo(owners)
	found, unlisted := u.cluster.Find(ctx, kinds, func(o dependents.Object) bool {
		return slices.ContainsFunc(o.OwnerReferences, t.chosen) || len(t.handOver(o).Annotations) > 0
	})
	released, failed := u.cluster.Free(ctx, dependents.Sweep{Kinds: kinds, Chosen: t.chosen, Metadata: t.handOver, Mode: mode, FieldManager: fieldManager}, found)
	return released, slices.Concat(problems, unlisted, failed)
}

// ties holds the UIDs of what is to be deleted.
type ties struct{ deleted sets.Set[types.UID] }

func (u *Uninstaller) tiesTo(owners []owner) ties {
	t := ties{sets.New[types.UID]()}
	for _, o := range slices.Concat(objectsOf(owners), u.installed(supporting, defining)) {
		// A Service's EndpointSlices are to go with it.
		if o.Kind.Name != "Service" {
			t.deleted.Insert(o.UID)
		}
	}
	return t
}

// chosen also goes by the group, for an owner that was created after the others were listed.
func (t ties) chosen(ref metav1.OwnerReference) bool {
	return t.deleted.Has(ref.UID) || schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == group
}

// handOver replaces a child's ownership label and annotations with the one that lets its owner's successor adopt it. It
// leaves a copy of a child, such as a Deployment's ReplicaSet, and what another program or another cluster's Trimtab made.
func (t ties) handOver(o dependents.Object) dependents.Metadata {
	child := &metav1.PartialObjectMetadata{ObjectMeta: o.ObjectMeta}
	child.SetGroupVersionKind(o.Kind.Resource.GroupVersion().WithKind(o.Kind.Name))
	owner, owned := children.OwnerOf(child)
	if !owned || !t.deleted.Has(owner.UID) || owner.Controller != makers[owner.Kind.Kind] {
		return dependents.Metadata{}
	}
	annotations := map[string]*string{children.AdoptAnnotation: new(owner.Namespace + "/" + owner.Name)}
	for key := range o.Annotations {
		if children.IsOwnershipKey(key) {
			annotations[key] = nil
		}
	}
	return dependents.Metadata{Labels: map[string]*string{children.OwnerLabel(owner.Controller): nil}, Annotations: annotations}
}
