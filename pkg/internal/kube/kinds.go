package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// turnWait is how long a discovery waits for another of the same group and version, which may be hanging.
const turnWait = time.Second

// Object is any Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// New returns a pointer to a zero value of the struct that T points to.
func New[T Object]() T {
	obj, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	return obj
}

// KindOf finds an object's kind. Objects from informers have an empty TypeMeta, so the type is asked first.
func KindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if kinded, ok := obj.(interface {
		GetGroupVersionKind() schema.GroupVersionKind
	}); ok {
		return kinded.GetGroupVersionKind(), nil
	}
	if kind := obj.GetObjectKind().GroupVersionKind(); kind.Kind != "" && kind.Version != "" {
		return kind, nil
	}
	if kinds, _, err := scheme.Scheme.ObjectKinds(obj); err == nil {
		return kinds[0], nil
	}
	return schema.GroupVersionKind{}, fmt.Errorf("the kind of %T is unknown: give the type a GetGroupVersionKind "+
		"method, add it to client-go's scheme.Scheme, or set apiVersion and kind", obj)
}

// BuiltIn reports whether an object has one of Kubernetes' own Go types.
func BuiltIn(obj runtime.Object) bool {
	return strings.HasPrefix(reflect.TypeOf(obj).Elem().PkgPath(), "k8s.io/api/")
}

func builtInGroup(group string) bool {
	// Programs add their own groups to the scheme.
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if kind.Group == group && strings.HasPrefix(goType.PkgPath(), "k8s.io/api/") {
			return true
		}
	}
	return group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// Resource is where a cluster serves a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
	// Status is whether there is a status subresource.
	Status bool

	stale bool
}

// Path is the URL path of an object, or with no name of a collection.
func (r Resource) Path(namespace, name string) string {
	p := apiPath(r.GroupVersion())
	if r.Namespaced && namespace != "" {
		p = path.Join(p, "namespaces", namespace)
	}
	return path.Join(p, r.Resource, name)
}

func apiPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.Group + "/" + gv.Version
}

// notServed reports a kind or resource that the cluster lacks. It satisfies meta.IsNoMatchError and never
// errors.IsNotFound, so that nobody takes a missing CRD for a missing object.
type notServed struct {
	what string
	gv   schema.GroupVersion
}

func (e notServed) Error() string {
	advice := "install its CustomResourceDefinition"
	if builtInGroup(e.gv.Group) {
		advice = "the group is Kubernetes' own, so the kind is misspelt, or this version has been removed or is not enabled"
	}
	return fmt.Sprintf("the cluster does not serve %s in %s: %s", e.what, e.gv, advice)
}

func (notServed) Unwrap() error { return &meta.NoKindMatchError{} }

// Resource resolves a kind. It asks only about that group and version, so a broken aggregated API affects no other,
// and remembers only what it found, so a CRD that is installed later is seen.
func (c *Cluster) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	return c.resolve(ctx, kind, true)
}

// Current is Resource for those who rely on Status. It asks again after [Cluster.MarkStale].
func (c *Cluster) Current(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	return c.resolve(ctx, kind, false)
}

func (c *Cluster) resolve(ctx context.Context, kind schema.GroupVersionKind, allowStale bool) (Resource, error) {
	if resource, ok := c.known(kind); ok && (allowStale || !resource.stale) {
		return resource, nil
	}
	// Caches and workers start together, and one reply tells of every kind of a group and version.
	stored, _ := c.discovering.LoadOrStore(kind.GroupVersion(), make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-time.After(turnWait):
	case <-ctx.Done():
	}
	if resource, ok := c.known(kind); ok && (allowStale || !resource.stale) {
		return resource, nil
	}
	return c.discover(ctx, kind)
}

func (c *Cluster) discover(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	gv := kind.GroupVersion()
	body, err := Body(ctx, c.REST.Get().AbsPath(apiPath(gv)))
	if apierrors.IsNotFound(err) {
		return Resource{}, notServed{kind.Kind, gv}
	}
	var list metav1.APIResourceList
	if err == nil && json.Unmarshal(body, &list) != nil {
		err = errors.New("the server's reply is not a list of resources")
	}
	if err != nil {
		return Resource{}, fmt.Errorf("discovering %s in %s: %w", kind.Kind, gv, err)
	}
	c.remember(gv, list.APIResources)
	if resource, ok := c.known(kind); ok {
		return resource, nil
	}
	return Resource{}, notServed{kind.Kind, gv}
}

func (c *Cluster) known(kind schema.GroupVersionKind) (Resource, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	resource, ok := c.resources[kind]
	return resource, ok
}

func (c *Cluster) remember(gv schema.GroupVersion, served []metav1.APIResource) {
	hasStatus := map[string]bool{}
	for _, r := range served {
		if parent, ok := strings.CutSuffix(r.Name, "/status"); ok {
			hasStatus[parent] = true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range served {
		if !strings.Contains(r.Name, "/") {
			c.resources[gv.WithKind(r.Kind)] = Resource{GroupVersionResource: gv.WithResource(r.Name), Namespaced: r.Namespaced, Status: hasStatus[r.Name]}
		}
	}
}

// Forget drops what is known of a resource, whose CRD may return with another scope, plural or subresource.
func (c *Cluster) Forget(resource schema.GroupVersionResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, r := range c.resources {
		if r.GroupVersionResource == resource {
			delete(c.resources, kind)
		}
	}
}

// MarkStale notes that a resource's CRD may have been edited, for which the server's only sign is to end its watches.
func (c *Cluster) MarkStale(resource schema.GroupVersionResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, r := range c.resources {
		if r.GroupVersionResource == resource {
			r.stale = true
			c.resources[kind] = r
		}
	}
}
