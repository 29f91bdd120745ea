package children

import (
	"cmp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// The annotations by which people steer what happens to children.
const (
	// PruneAnnotation with the value "disabled" keeps a child from being pruned, replaced or deleted with its owner.
	PruneAnnotation = "trimtab.dev/prune"
	// AdoptAnnotation hands an object that nothing controls to the owner that it names: NAMESPACE/NAME, a UID, or just
	// NAME if the owner is cluster-scoped or in the object's namespace. It is removed on adoption.
	AdoptAnnotation = "trimtab.dev/adopt"
	// OrphanAnnotation on an owner lets it go and leave children behind: "all", or only the "unreachable" ones.
	OrphanAnnotation = "trimtab.dev/orphan"
)

const (
	labelPrefix     = "owner.trimtab.dev/"
	inventoryPrefix = "children.trimtab.dev/"
	// childAnnotation is UID/CONTROLLER/SET/ADDRESS. Labels get copied, by people and by controllers, so only this
	// proves ownership: a copy has another address than the one that it names.
	childAnnotation = "trimtab.dev/child"
	// ownerAnnotation is "APIVERSION KIND NAMESPACE/NAME".
	ownerAnnotation  = "trimtab.dev/owner"
	digestAnnotation = "trimtab.dev/digest"

	orphanAll         = "all"
	orphanUnreachable = "unreachable"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// id is an object in a cluster, whatever its API version.
type id struct {
	kind            schema.GroupKind
	namespace, name string
}

func (i id) String() string { return i.kind.Kind + " " + qualified(i.namespace, i.name) }

// compare orders objects of one kind as a cache lists them.
func (i id) compare(other id) int {
	return cmp.Or(cmp.Compare(i.namespace, other.namespace), cmp.Compare(i.name, other.name))
}

// container reports whether deleting the object deletes others.
func (i id) container() bool { return i.kind == namespaceKind || i.kind == crdKind }

// kubectl is how a command names the object.
func (i id) kubectl() string {
	text := strings.ToLower(i.kind.String()) + " " + shellescape.Quote(i.name)
	if i.namespace != "" {
		text += " -n " + i.namespace
	}
	return text
}

func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// ref is an id, and where a cluster serves it.
type ref struct {
	id
	resource kube.Resource
}

func (r ref) path() string { return r.resource.Path(r.namespace, r.name) }

func (r ref) contains(other ref) bool {
	return r.kind == namespaceKind && other.namespace == r.name ||
		r.kind == crdKind && other.resource.GroupResource().String() == r.name
}

// found is an object of an owner's, as last seen.
type found struct {
	ref
	obj kube.Object
}

// mark is a parsed childAnnotation.
type mark struct {
	uid                      types.UID
	controller, set, address string
}

func markOf(obj metav1.Object) (m mark) {
	uid, rest, _ := strings.Cut(obj.GetAnnotations()[childAnnotation], "/")
	m.uid = types.UID(uid)
	m.controller, rest, _ = strings.Cut(rest, "/")
	m.set, m.address, _ = strings.Cut(rest, "/")
	return m
}

func (j *job) address(i id) string {
	return i.kind.Group + "/" + i.kind.Kind + "/" + i.namespace + "/" + i.name + "/" + j.cluster
}

// isAddress is text == j.address(i), for every child of every run, without building the address.
func (j *job) isAddress(text string, i id) bool {
	for _, part := range [...]string{i.kind.Group, i.kind.Kind, i.namespace, i.name} {
		if len(text) <= len(part) || text[len(part)] != '/' || text[:len(part)] != part {
			return false
		}
		text = text[len(part)+1:]
	}
	return text == j.cluster
}

// annotations are those that tie an object to this job's owner and set.
func (j *job) annotations(i id) map[string]string {
	return map[string]string{
		childAnnotation: string(j.owner.uid) + "/" + j.scope.Name + "/" + j.def.name + "/" + j.address(i),
		ownerAnnotation: j.owner.kind.GroupVersion().String() + " " + j.owner.kind.Kind + " " + qualified(j.owner.namespace, j.owner.name),
	}
}

// setOf returns the set in which this controller made obj for this owner, or "" if it did not, or if something else
// controls it now.
func (j *job) setOf(i id, obj metav1.Object) string {
	m := markOf(obj)
	if m.uid != j.owner.uid || m.controller != j.scope.Name || !j.isAddress(m.address, i) {
		return ""
	}
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil && controller.UID != j.owner.uid {
		return ""
	}
	return m.set
}

// owns reports whether obj may be written without being handed over. One that has lost its annotations, or that the
// controller made before it used this package, still shows the owner's UID in another way.
func (j *job) owns(i id, obj metav1.Object) bool {
	if markOf(obj).uid != "" {
		return j.setOf(i, obj) != ""
	}
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil {
		return controller.UID == j.owner.uid
	}
	return obj.GetLabels()[j.label] == string(j.owner.uid) && j.fieldsOf(obj) != nil
}

// refers reports whether the garbage collector would delete obj after the owner.
func (j *job) refers(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), j.owner.is)
}

func protected(obj metav1.Object) bool { return obj.GetAnnotations()[PruneAnnotation] == "disabled" }

func terminating(obj metav1.Object) bool { return obj.GetDeletionTimestamp() != nil }
