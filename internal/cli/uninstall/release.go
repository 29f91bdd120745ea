package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/trimtab-dev/trimtab/internal/cli/dependents"
	"github.com/trimtab-dev/trimtab/pkg/children"
)

// maxPasses bounds the contest with a writer that keeps undoing the release.
const maxPasses = 5

// These are what package children stores. Its documentation gives their formats, and the test of a whole uninstall fails
// if it leaves any other mark.
const (
	ownerLabelPrefix = "owner.trimtab.dev/"
	inventoryPrefix  = "children.trimtab.dev/"
	childAnnotation  = "trimtab.dev/child"
	ownerAnnotation  = "trimtab.dev/owner"
	digestAnnotation = "trimtab.dev/digest"
)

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
	kinds, problems := u.cluster.Discover(group)
	for _, crd := range u.parts {
		if crd.role == defining && crd.DeletionTimestamp == nil {
			kinds = append(kinds, crd.defines)
		}
	}
	t := u.tiesTo(owners)
	found, unlisted := u.cluster.Find(ctx, kinds, func(o dependents.Object) bool {
		return slices.ContainsFunc(o.OwnerReferences, t.chosen) || len(t.marks(o).Annotations) > 0
	})
	released, failed := u.cluster.Free(ctx, dependents.Sweep{Kinds: kinds, Chosen: t.chosen, Marks: t.marks, Mode: mode, FieldManager: fieldManager}, found)
	return released, slices.Concat(problems, unlisted, failed)
}

// ties holds the UIDs of what is to be deleted.
type ties struct{ doomed sets.Set[types.UID] }

func (u *Uninstaller) tiesTo(owners []owner) ties {
	t := ties{sets.New[types.UID]()}
	for _, o := range slices.Concat(objectsOf(owners), u.installed(supporting, defining)) {
		// A Service's EndpointSlices are to go with it.
		if o.Kind.Name != "Service" {
			t.doomed.Insert(o.UID)
		}
	}
	return t
}

// chosen also goes by the group, for an owner that was created after the others were listed.
func (t ties) chosen(ref metav1.OwnerReference) bool {
	return t.doomed.Has(ref.UID) || schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == group
}

// marks exchanges a child's marks for an invitation to its owner's successor. It leaves a copy of a child, such as a
// Deployment's ReplicaSet, and what another program or another cluster's Trimtab made.
func (t ties) marks(o dependents.Object) dependents.Marks {
	mark, owner := strings.SplitN(o.Annotations[childAnnotation], "/", 4), strings.Fields(o.Annotations[ownerAnnotation])
	if len(mark) < 4 || len(owner) != 3 {
		return dependents.Marks{}
	}
	uid, controller, address := types.UID(mark[0]), mark[1], mark[3]
	if !t.doomed.Has(uid) || controller != makers[owner[1]] ||
		!strings.HasPrefix(address, strings.Join([]string{o.Kind.Resource.Group, o.Kind.Name, o.Namespace, o.Name, ""}, "/")) {
		return dependents.Marks{}
	}
	return dependents.Marks{
		Labels:      map[string]*string{ownerLabelPrefix + controller: nil},
		Annotations: map[string]*string{childAnnotation: nil, ownerAnnotation: nil, digestAnnotation: nil, children.AdoptAnnotation: &owner[2]},
	}
}
