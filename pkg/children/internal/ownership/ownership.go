// Package ownership identifies children, and reads and writes the labels and annotations that tie one to its owner.
package ownership

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// The keys that people set, and their values.
const (
	PruneAnnotation        = "trimtab.dev/prune"
	AdoptAnnotation        = "trimtab.dev/adopt"
	OrphanAnnotation       = "trimtab.dev/orphan"
	IgnoreFieldsAnnotation = "trimtab.dev/ignore-fields"

	PruneEnabled      = "enabled"
	PruneDisabled     = "disabled"
	OrphanAll         = "all"
	OrphanUnreachable = "unreachable"
)

// The keys that controllers set. Each prefix is followed by a controller's name, so two controllers of one owner never meet.
const (
	// LabelPrefix is that of the label with the owner's UID.
	LabelPrefix = "owner.trimtab.dev/"
	// InventoryPrefix is that of the owner's inventory annotation, and of its finalizer.
	InventoryPrefix = "children.trimtab.dev/"
	// ChildAnnotation is UID/CONTROLLER/SET/GROUP/KIND/NAMESPACE/NAME/CLUSTER. Labels get copied, by people and by
	// controllers, so only this proves ownership: a copy has another name than the one here. An object that was
	// retained when its owner was deleted has no UID.
	ChildAnnotation = "trimtab.dev/child"
	// OwnerAnnotation is "APIVERSION KIND NAMESPACE/NAME".
	OwnerAnnotation = "trimtab.dev/owner"
	// DigestAnnotation stands for what was last applied.
	DigestAnnotation = "trimtab.dev/digest"
)

// IsKey reports whether a controller sets a label or annotation on its children.
func IsKey(key string) bool {
	return key == ChildAnnotation || key == OwnerAnnotation || key == DigestAnnotation || strings.HasPrefix(key, LabelPrefix)
}

// Protected reports whether pruning has been disabled for an object.
func Protected(obj metav1.Object) bool { return obj.GetAnnotations()[PruneAnnotation] == PruneDisabled }

// Retained reports whether an object must outlast its place in the list, and its owner.
func Retained(id ID, obj metav1.Object) bool {
	setting := obj.GetAnnotations()[PruneAnnotation]
	return setting == PruneDisabled || id.HoldsData() && setting != PruneEnabled
}

// Terminating reports whether an object is being deleted.
func Terminating(obj metav1.Object) bool { return obj.GetDeletionTimestamp() != nil }

// Owner is what does not change of the object being reconciled.
type Owner struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
	UID             types.UID
	Terminating     bool
}

// ID identifies the owner.
func (o *Owner) ID() ID { return ID{o.Kind.GroupKind(), o.Namespace, o.Name} }

// Is reports whether an ownerReference names the owner.
func (o *Owner) Is(r metav1.OwnerReference) bool { return r.UID == o.UID }

// Reaches reports whether an ownerReference is legal from a namespace of the owner's cluster.
func (o *Owner) Reaches(namespace string) bool { return o.Namespace == "" || o.Namespace == namespace }

// Collects reports whether the garbage collector would delete obj after the owner.
func (o *Owner) Collects(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), o.Is)
}

// Reference is an ownerReference that neither controls nor blocks.
func (o *Owner) Reference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: o.Kind.GroupVersion().String(), Kind: o.Kind.Kind, Name: o.Name, UID: o.UID}
}

// NameFrom is the owner's shortest name that an object in a namespace cannot take for another's.
func (o *Owner) NameFrom(namespace string) string {
	if o.Reaches(namespace) {
		return o.Name
	}
	return o.ID().Key()
}

// Invited reports whether an object has been handed over to the owner.
func (o *Owner) Invited(obj metav1.Object) bool {
	return slices.Contains([]string{o.NameFrom(obj.GetNamespace()), o.ID().Key(), string(o.UID)}, obj.GetAnnotations()[AdoptAnnotation])
}

// OwnerOf reads OwnerAnnotation, which has no UID.
func OwnerOf(obj metav1.Object) (o Owner, ok bool) {
	parts := strings.SplitN(obj.GetAnnotations()[OwnerAnnotation], " ", 3)
	if len(parts) < 3 {
		return o, false
	}
	name, err := cache.ParseObjectName(parts[2])
	return Owner{Kind: schema.FromAPIVersionAndKind(parts[0], parts[1]), Namespace: name.Namespace, Name: name.Name}, err == nil
}

// Tag is a parsed ChildAnnotation.
type Tag struct {
	UID                      types.UID
	Controller, Set, Cluster string
}

// TagOf reads ChildAnnotation. ok is false if there is none, or if it was copied from another object.
func TagOf(id ID, obj metav1.Object) (t Tag, ok bool) {
	uid, rest, _ := strings.Cut(obj.GetAnnotations()[ChildAnnotation], "/")
	t.UID = types.UID(uid)
	t.Controller, rest, _ = strings.Cut(rest, "/")
	t.Set, rest, _ = strings.Cut(rest, "/")
	for _, want := range [...]string{id.Kind.Group, id.Kind.Kind, id.Namespace, id.Name} {
		var part string
		if part, rest, ok = strings.Cut(rest, "/"); !ok || part != want {
			return t, false
		}
	}
	t.Cluster = rest
	return t, true
}

// Annotation is the tag as ChildAnnotation has it.
func (t Tag) Annotation(id ID) string {
	return strings.Join([]string{string(t.UID), t.Controller, t.Set, id.Kind.Group, id.Kind.Kind, id.Namespace, id.Name, t.Cluster}, "/")
}

// Scope is one set of one owner in one cluster.
type Scope struct {
	Owner *Owner
	// Cluster is empty for the owner's own, and Account, as NAMESPACE/NAME, for the connection's own identity.
	Controller, Set, Cluster, Account string
	// Label is LabelPrefix and Controller.
	Label string
}

// Tag is that of the scope's children.
func (s *Scope) Tag() Tag { return Tag{s.Owner.UID, s.Controller, s.Set, s.Cluster} }

// Annotations are those that tie an object to the scope.
func (s *Scope) Annotations(id ID) map[string]string {
	return map[string]string{
		ChildAnnotation: s.Tag().Annotation(id),
		OwnerAnnotation: s.Owner.Kind.GroupVersion().String() + " " + s.Owner.ID().String(),
	}
}

// SetOf returns the set in which this controller made obj for this owner, or "" if it did not, or if something else
// controls it now.
func (s *Scope) SetOf(id ID, obj metav1.Object) string {
	t, ok := TagOf(id, obj)
	if !ok || t.UID != s.Owner.UID || t.Controller != s.Controller || t.Cluster != s.Cluster {
		return ""
	}
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil && !s.Owner.Is(*controller) {
		return ""
	}
	return t.Set
}

// Owns reports whether the controller has written obj for this owner, even if it has since lost its annotations.
func (s *Scope) Owns(id ID, obj metav1.Object) bool {
	if obj.GetAnnotations()[ChildAnnotation] != "" {
		return s.SetOf(id, obj) != ""
	}
	applied := slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return IsManager(s.Controller, e) })
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil {
		return applied && s.Owner.Is(*controller)
	}
	return applied && obj.GetLabels()[s.Label] == string(s.Owner.UID)
}

// MergeSuffix follows the controller's name in the field manager of a write that could not be an apply.
const MergeSuffix = "/merge"

// IsManager reports whether an entry of managedFields holds what a controller has applied.
func IsManager(controller string, e metav1.ManagedFieldsEntry) bool {
	suffix, ok := strings.CutPrefix(e.Manager, controller)
	return ok && e.Subresource == "" && e.FieldsV1 != nil &&
		(suffix == MergeSuffix || suffix == "" && e.Operation == metav1.ManagedFieldsOperationApply)
}
