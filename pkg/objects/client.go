package objects

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/trimtab-dev/trimtab/pkg/internal/host"
	"github.com/trimtab-dev/trimtab/pkg/internal/kube"
	"github.com/trimtab-dev/trimtab/pkg/reconciler"
	"github.com/trimtab-dev/trimtab/pkg/watch"
)

// Client reads and writes one kind. Its field manager is the controller's name.
type Client[T reconciler.Object] struct {
	kind    schema.GroupVersionKind
	manager string
	cluster *kube.Cluster
	dynamic dynamic.Interface
	err     error
	// subresource is empty, or has the one that every call goes to. body is then the kind of T.
	subresource []string
	body        schema.GroupVersionKind
}

// Typed returns a client of a Go type that has a GetGroupVersionKind method, or is in client-go's scheme. A mistake
// fails the constructor, and every call.
func Typed[T reconciler.Object](ctx context.Context) Client[T] {
	kind, err := kube.KindOf(kube.New[T]())
	return newClient[T](ctx, kind, err)
}

// Unstructured returns a client of any kind.
func Unstructured(ctx context.Context, kind schema.GroupVersionKind) Client[*unstructured.Unstructured] {
	var err error
	if kind.Kind == "" || kind.Version == "" {
		err = errors.New("a client's kind needs a name and a version")
	}
	return newClient[*unstructured.Unstructured](ctx, kind, err)
}

func newClient[T reconciler.Object](ctx context.Context, kind schema.GroupVersionKind, err error) Client[T] {
	scope := host.ScopeFrom(ctx)
	if scope == nil {
		return Client[T]{err: host.ErrNoScope}
	}
	c := Client[T]{kind: kind, body: kind, manager: scope.Name, err: err}.connect(scope.Host.Cluster)
	if c.err != nil {
		scope.Fail(c.err)
	}
	return c
}

// Subresource returns a client of a subresource of parent's objects, such as "scale", "eviction", "token" or "resize". S
// is the type that it serves, whose namespace and name are those of the object. It cannot list or delete, and has
// whichever of the other calls the server does.
func Subresource[S, T reconciler.Object](parent Client[T], name string) Client[S] {
	c := Client[S]{
		kind: parent.kind, manager: parent.manager, cluster: parent.cluster, dynamic: parent.dynamic, err: parent.err,
		subresource: []string{name}, body: parent.kind,
	}
	example := kube.New[S]()
	_, untyped := reconciler.Object(example).(*unstructured.Unstructured)
	switch {
	case c.err != nil:
	case name == "" || len(rest.IsValidPathSegmentName(name)) > 0:
		c.err = fmt.Errorf("%q cannot name a subresource", name)
	case !untyped:
		c.body, c.err = kube.KindOf(example)
	}
	return c
}

// whole refuses a call that has no meaning for a subresource, and would act on the objects themselves.
func (c Client[T]) whole(verb string) error {
	if len(c.subresource) > 0 {
		return fmt.Errorf("cannot %s the subresource %s of %s", verb, c.subresource[0], c.kind.Kind)
	}
	return nil
}

// In returns a client of the same kind in another cluster. With nil it returns c.
func (c Client[T]) In(cluster *watch.Cluster) Client[T] {
	if cluster == nil {
		return c
	}
	return c.connect(host.ClusterOf(cluster))
}

func (c Client[T]) connect(cluster *kube.Cluster) Client[T] {
	if c.err == nil {
		c.cluster = cluster
		c.dynamic, c.err = dynamic.NewForConfigAndClient(cluster.Config, cluster.HTTP)
	}
	return c
}

// Get reads an object from the server. The read is not tracked.
func (c Client[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	e, err := c.endpoint(ctx, namespace, false)
	if err != nil {
		return decode[T](nil, err)
	}
	return decode[T](e.Get(ctx, name, metav1.GetOptions{}, c.subresource...))
}

// List reads the objects that match from the server, in pages. An empty namespace means all, and a nil selector matches
// everything. The read is not tracked.
func (c Client[T]) List(ctx context.Context, namespace string, selector labels.Selector) ([]T, error) {
	if err := c.whole("list"); err != nil {
		return nil, err
	}
	if selector == nil {
		selector = labels.Everything()
	}
	e, err := c.endpoint(ctx, namespace, true)
	// The selector that matches nothing is written like the one that matches everything.
	if _, selectable := selector.Requirements(); err != nil || !selectable {
		return nil, err
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return e.List(ctx, options)
	})
	var found []T
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector.String()}, func(item runtime.Object) error {
		obj, err := decode[T](item.(*unstructured.Unstructured), nil)
		found = append(found, obj)
		return err
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// endpoint is the kind's objects in one namespace.
type endpoint struct {
	dynamic.ResourceInterface
	hasStatus bool
}

func (c Client[T]) endpoint(ctx context.Context, namespace string, list bool) (endpoint, error) {
	switch {
	case c.err != nil:
		return endpoint{}, c.err
	case c.cluster == nil:
		return endpoint{}, errors.New("the client is a zero value: make it with objects.Typed or objects.Unstructured")
	case c.cluster.Err() != nil:
		return endpoint{}, c.cluster.Err()
	}
	resource, err := c.cluster.Current(ctx, c.kind)
	switch {
	case err != nil:
		return endpoint{}, err
	case resource.Namespaced && namespace == "" && !list:
		return endpoint{}, fmt.Errorf("%s is namespaced: give a namespace", c.kind.Kind)
	case !resource.Namespaced && namespace != "":
		return endpoint{}, fmt.Errorf(`%s is cluster-scoped: give the namespace "", not %q`, c.kind.Kind, namespace)
	}
	return endpoint{c.dynamic.Resource(resource.GroupVersionResource).Namespace(namespace), resource.Status && len(c.subresource) == 0}, nil
}

// decode turns a reply into T, or passes its error on.
func decode[T reconciler.Object](reply *unstructured.Unstructured, err error) (none T, _ error) {
	if err != nil {
		return none, asStale(err)
	}
	if obj, ok := reconciler.Object(reply).(T); ok {
		return obj, nil
	}
	obj := kube.New[T]()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(reply.Object, obj); err != nil {
		return none, fmt.Errorf("%s %s does not fit %T: %w", reply.GetKind(), reply.GetName(), obj, err)
	}
	return obj, nil
}
