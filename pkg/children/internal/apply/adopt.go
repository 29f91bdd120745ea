package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/children/internal/client"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/fields"
	"github.com/trimtab-dev/trimtab/pkg/children/internal/ownership"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
)

// MayAdopt decides whether the owner may take an object that it has not written. If not, holder names what else has
// the object, and is empty if it only lacks an invitation.
func (a *Applier) MayAdopt(ctx context.Context, id ownership.ID, obj kube.Object) (may bool, holder string, err error) {
	owner := a.Scope.Owner
	controller := metav1.GetControllerOfNoCopy(obj)
	if controller != nil && !owner.Is(*controller) && !a.isNamesake(id, *controller) {
		return false, controller.Kind + " " + controller.Name, nil
	}
	tag, tagged := ownership.TagOf(id, obj)
	other, named := ownership.OwnerOf(obj)
	switch {
	case !tagged:
		// The controller made it before it used this package, unless it is a copy of a child.
		may = controller != nil && obj.GetAnnotations()[ownership.ChildAnnotation] == ""
	case tag.UID == owner.UID && tag.Controller != a.Scope.Controller:
		return false, fmt.Sprintf("the controller %s of the same %s", tag.Controller, owner.Kind.Kind), nil
	case named && other.ID() == owner.ID() && tag.UID != owner.UID && tag.Controller == a.Scope.Controller && tag.Cluster == a.Scope.Cluster:
		// Its owner's name is this one's now, so that has gone. But another cluster's object may be the child of a
		// living namesake in a third.
		may = tag.Cluster == "" || tag.UID == "" || slices.Contains(a.Predecessors, tag.UID)
	case tag.UID != "" && tag.UID != owner.UID:
		other.UID = tag.UID
		if holder, err = a.livingOwner(ctx, &other, named); holder != "" || err != nil {
			return false, holder, err
		}
	}
	return (may || owner.Invited(obj)) && !ownership.Terminating(obj) && !owner.Terminating, "", nil
}

// isNamesake reports whether a reference is to an earlier object of the owner's kind, namespace and name.
func (a *Applier) isNamesake(id ownership.ID, r metav1.OwnerReference) bool {
	owner := a.Scope.Owner
	return a.Scope.Cluster == "" && owner.Reaches(id.Namespace) && !owner.Is(r) && r.Name == owner.Name &&
		schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind() == owner.Kind.GroupKind()
}

// livingOwner names another owner, unless it is known to have gone.
func (a *Applier) livingOwner(ctx context.Context, other *ownership.Owner, named bool) (string, error) {
	const advice = " (if that is gone, remove the annotation " + ownership.ChildAnnotation + ")"
	if !named {
		return "the owner with UID " + string(other.UID) + advice, nil
	}
	if other.Kind.GroupKind() == a.Scope.Owner.Kind.GroupKind() {
		other.Kind = a.Scope.Owner.Kind
	}
	switch exists, err := a.Exists(ctx, other); {
	case client.Unanswered(err):
		return "", err
	case err != nil && !meta.IsNoMatchError(err):
		return other.ID().String() + advice, nil
	case exists:
		return other.ID().String(), nil
	}
	return "", nil
}

// adopt takes an object if it may. One write spends the invitation, ties the object to its owner and takes over its
// fields, so that no crash leaves it half adopted.
func (t *task) adopt(ctx context.Context, obj *unstructured.Unstructured) error {
	may, holder, err := t.MayAdopt(ctx, t.ID, obj)
	if err != nil {
		return err
	}
	if t.Foreign = obj; !may {
		t.Action, t.Holder = Conflict, holder
		return nil
	}
	c, err := newComparison(t.Scope, t.Desired, obj)
	if err != nil {
		return reconciler.Permanent(err)
	}
	entries, err := t.takeOver(obj.GetManagedFields(), c.enforced(), c.applied.whole != "")
	if err != nil {
		return err
	}
	if err := t.Confirm(ctx); err != nil {
		return err
	}
	annotations, labels := object{ownership.AdoptAnnotation: nil}, object{}
	for key, value := range t.Scope.Annotations(t.ID) {
		annotations[key] = value
	}
	for key := range obj.GetLabels() {
		if strings.HasPrefix(key, ownership.LabelPrefix) {
			labels[key] = nil
		}
	}
	labels[t.Scope.Label] = t.Scope.Owner.UID
	changes := object{"annotations": annotations, "labels": labels, "managedFields": entries}
	// The garbage collector would follow a reference to an owner that has gone, or to this one if the child is retained.
	if references := obj.GetOwnerReferences(); len(references) > 0 {
		changes["ownerReferences"] = slices.DeleteFunc(references, func(r metav1.OwnerReference) bool {
			return t.isNamesake(t.ID, r) || t.Scope.Owner.Is(r) && !c.collected
		})
	}
	if err := t.store(t.Client.PatchMetadata(ctx, ownership.Child{Ref: t.Ref, Object: obj}, changes)); err != nil {
		return err
	}
	t.Adopted = true
	return nil
}

// installers are field managers that write whole manifests.
var installers = []string{
	"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "before-first-apply", "helm", "helm-controller",
	"kustomize-controller", "argocd-controller", "argocd-application-controller", "Terraform",
}

// takeOver returns managedFields in which the listed fields are ours alone, so that they go once they are dropped. So is
// the rest of what the previous installer set, except for metadata and data. That is a known one, or the manager that
// has the most of the listed fields. Whoever has restored a child is no installer: it wrote other controllers' fields too.
func (t *task) takeOver(entries []metav1.ManagedFieldsEntry, desired object, wasChild bool) ([]metav1.ManagedFieldsEntry, error) {
	sets, main, most := make([]*fields.Set, len(entries)), -1, 0
	for i, entry := range entries {
		sets[i] = fields.Union(entry)
		if n := configuration(fields.Listed(sets[i], desired)).Size(); entry.Subresource == "" && n > most {
			main, most = i, n
		}
	}
	ours := &fields.Set{}
	ours.Insert(pathOf("metadata", "labels", t.Scope.Label))
	var kept []metav1.ManagedFieldsEntry
	for i, entry := range entries {
		taken := fields.Listed(sets[i], desired)
		switch {
		case entry.Subresource != "":
			taken = &fields.Set{}
		case ownership.IsManager(t.Scope.Controller, entry):
			taken = sets[i]
		case !t.HoldsData() && !wasChild && (i == main || slices.Contains(installers, entry.Manager)):
			taken = taken.Union(configuration(sets[i]))
		}
		ours = ours.Union(taken)
		if rest := sets[i].Difference(taken); !rest.Empty() {
			raw, err := rest.ToJSON()
			if err != nil {
				return nil, err
			}
			entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
			kept = append(kept, entry)
		}
	}
	return t.withApplier(kept, ours)
}

func configuration(set *fields.Set) *fields.Set {
	part := &fields.Set{}
	for path := range set.All() {
		if names := fields.Names(path); len(names) > 0 && isConfiguration(names[0]) {
			part.Insert(path.Copy())
		}
	}
	return part
}
