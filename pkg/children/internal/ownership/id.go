package ownership

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
)

// The kinds that are treated apart.
var (
	Namespace = schema.GroupKind{Kind: "Namespace"}
	Secret    = schema.GroupKind{Kind: "Secret"}
	Claim     = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume    = schema.GroupKind{Kind: "PersistentVolume"}
	Job       = schema.GroupKind{Group: "batch", Kind: "Job"}
	CRD       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// ID is an object in a cluster, whatever its API version.
type ID struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

func (i ID) String() string { return i.Kind.Kind + " " + i.Key() }

// Key is NAMESPACE/NAME, or NAME.
func (i ID) Key() string {
	if i.Namespace == "" {
		return i.Name
	}
	return i.Namespace + "/" + i.Name
}

// Compare orders objects of one kind as a cache lists them.
func (i ID) Compare(other ID) int {
	if i.Namespace != other.Namespace {
		return strings.Compare(i.Namespace, other.Namespace)
	}
	return strings.Compare(i.Name, other.Name)
}

// IsContainer reports whether deleting the object deletes others.
func (i ID) IsContainer() bool { return i.Kind == Namespace || i.Kind == CRD }

// HoldsData reports whether deleting the object loses what no apply brings back.
func (i ID) HoldsData() bool { return i.IsContainer() || i.Kind == Claim || i.Kind == Volume }

// Kubectl is how a command names the object.
func (i ID) Kubectl() string {
	text := strings.ToLower(i.Kind.String()) + " " + shellescape.Quote(i.Name)
	if i.Namespace != "" {
		text += " -n " + i.Namespace
	}
	return text
}

// Ref is an ID, and where a cluster serves it.
type Ref struct {
	ID
	Resource kube.Resource
}

// Path is the object's URL path.
func (r Ref) Path() string { return r.Resource.Path(r.Namespace, r.Name) }

// Contains reports whether deleting the object deletes the other.
func (r Ref) Contains(other Ref) bool {
	return r.Kind == Namespace && other.Namespace == r.Name ||
		r.Kind == CRD && other.Resource.GroupResource().String() == r.Name
}

// Child is an object as it was last seen.
type Child struct {
	Ref
	Object kube.Object
}
