package remoteresource

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-dev/trimtab/internal/app/targets"
	"github.com/trimtab-dev/trimtab/pkg/apis/trimtab/v1alpha1"
	"github.com/trimtab-dev/trimtab/pkg/children"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// keptForAnnotation on a Namespace or CRD names a tenant whose object is to stay. It is stored in the other cluster,
// since that object outlasts the RemoteResource that tells of it.
const keptForAnnotation = "trimtab.dev/kept-for"

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// isContainer reports whether deleting an object of the kind deletes others.
func isContainer(kind schema.GroupKind) bool { return kind == namespaceKind || kind == crdKind }

// tenant is another owner, whose objects would go with a container.
type tenant struct {
	name   string
	places []children.Place
	// stays is set if it never deletes its objects.
	stays bool
}

type tenants []tenant

type tenancy struct {
	resources watch.Lister[*v1alpha1.RemoteResource]
	bindings  watch.Lister[*v1alpha1.ApplicationBinding]
}

// around is a tracked read of the other owners in a resource's namespace. It reads nothing, and returns nil, for a
// resource that has delivered no container.
func (t *tenancy) around(ctx context.Context, resource *v1alpha1.RemoteResource) (tenants, error) {
	if !slices.ContainsFunc(children.PlacesOf(resource), func(p children.Place) bool { return isContainer(p.Kind) }) {
		return nil, nil
	}
	resources, err := t.resources.List(ctx, resource.Namespace, nil)
	if err != nil {
		return nil, err
	}
	bindings, err := t.bindings.List(ctx, resource.Namespace, nil)
	all := tenants{}
	for _, other := range resources {
		if other.UID != resource.UID {
			all = append(all, resourceTenant(other))
		}
	}
	for _, binding := range bindings {
		all = append(all, tenantOf("ApplicationBinding", binding))
	}
	return all, err
}

func tenantOf(kind string, owner reconciler.Object) tenant {
	return tenant{kind + " " + owner.GetName(), children.PlacesOf(owner), owner.GetAnnotations()[children.OrphanAnnotation] == "all"}
}

func resourceTenant(resource *v1alpha1.RemoteResource) tenant {
	t := tenantOf("RemoteResource", resource)
	t.stays = t.stays || !deletes(resource)
	manifest, err := parse(resource)
	if err != nil {
		return t
	}
	t.stays = t.stays || manifest.GetAnnotations()[children.PruneAnnotation] == children.PruneDisabled
	if resource.Spec.Policy == v1alpha1.PolicyObserveOnly {
		for _, c := range resource.Status.Clusters {
			t.places = append(t.places, children.Place{Cluster: c.Name, Kind: manifest.GroupVersionKind().GroupKind(), Namespace: manifest.GetNamespace()})
		}
	}
	return t
}

// container is a live Namespace or CRD that may not be deleted.
type container struct {
	*unstructured.Unstructured
	tenants []string
	// keptFor is empty if it can go once its tenants have.
	keptFor string
}

func (c container) String() string {
	return fmt.Sprintf("%s %s holds the objects of %s", c.GetKind(), c.GetName(), cmp.Or(c.keptFor, targets.Few(c.tenants)))
}

func (c container) holds(p children.Place) bool {
	if c.GroupVersionKind().GroupKind() == namespaceKind {
		return p.Namespace == c.GetName()
	}
	group, _, _ := unstructured.NestedString(c.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(c.Object, "spec", "names", "kind")
	return p.Kind == schema.GroupKind{Group: group, Kind: kind}
}

func (c container) is(manifest *unstructured.Unstructured) bool {
	return c.GroupVersionKind().GroupKind() == manifest.GroupVersionKind().GroupKind() && c.GetName() == manifest.GetName()
}

type containers []container

// occupied returns the owner's containers in a cluster that hold others' objects.
func (all tenants) occupied(ctx context.Context, owner reconciler.Object, cluster string, in *children.Set) (containers, error) {
	if all == nil {
		return nil, nil
	}
	live, err := in.Plan(ctx, owner, children.HoldMatching(nil))
	var occupied containers
	for _, child := range live {
		obj, ok := child.Object.(*unstructured.Unstructured)
		if !ok || !isContainer(child.Kind.GroupKind()) || obj.GetDeletionTimestamp() != nil {
			continue
		}
		c := container{Unstructured: obj, keptFor: obj.GetAnnotations()[keptForAnnotation]}
		for _, t := range all {
			if slices.ContainsFunc(t.places, func(p children.Place) bool { return p.Cluster == cluster && c.holds(p) }) {
				if c.tenants = append(c.tenants, t.name); t.stays {
					c.keptFor = cmp.Or(c.keptFor, t.name)
				}
			}
		}
		if len(c.tenants) > 0 || c.keptFor != "" {
			occupied = append(occupied, c)
		}
	}
	return occupied, err
}

// annotate returns the manifest, with keptForAnnotation if it is a container that is to stay.
func (all containers) annotate(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	for _, c := range all {
		if c.keptFor != "" && c.is(manifest) {
			manifest = manifest.DeepCopy()
			manifest.SetAnnotations(labels.Merge(manifest.GetAnnotations(), labels.Set{keptForAnnotation: c.keptFor}))
		}
	}
	return manifest
}

// stays reports whether one of them is never to be deleted, and if so says why in an Event.
func (all containers) stays(ctx context.Context) bool {
	i := slices.IndexFunc(all, func(c container) bool { return c.keptFor != "" })
	if i >= 0 {
		reconciler.Warningf(ctx, "ChildrenLeft", "%s, and so stays", all[i])
	}
	return i >= 0
}
