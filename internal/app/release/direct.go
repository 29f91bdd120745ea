package release

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-dev/trimtab/internal/render"
)

// NewSite is for the command line: it asks the servers for everything, with the configurations' own permissions. home
// is the owner's cluster, and destination the one that is named.
func NewSite(owner Owner, clusterName string, home, destination *rest.Config, renderer render.Renderer) (*Site, error) {
	core, err := corev1client.NewForConfig(home)
	if err != nil {
		return nil, err
	}
	find := func(ctx context.Context, namespace string, selector labels.Selector) (secrets []*corev1.Secret, err error) {
		list, err := core.Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			secrets = append(secrets, &list.Items[i])
		}
		return secrets, nil
	}
	connect := func(config *rest.Config) cluster {
		once := sync.OnceValues(func() (*served, error) { return discover(config, nil) })
		return newDirect(func() *rest.Config { return config }, func(context.Context) (*served, error) { return once() })
	}
	return &Site{Owner: owner, Cluster: clusterName, renderer: renderer, home: connect(home), destination: connect(destination), store: store{core, find}}, nil
}

// direct is a [cluster] with no cache.
type direct struct {
	connect func() (*dynamic.DynamicClient, error)
	served  func(context.Context) (*served, error)
}

func newDirect(config func() *rest.Config, served func(context.Context) (*served, error)) direct {
	return direct{served: served, connect: sync.OnceValues(func() (*dynamic.DynamicClient, error) {
		c := rest.CopyConfig(config())
		// An admission webhook's warning may quote a Secret, and would be logged.
		c.Timeout, c.WarningHandlerWithContext = requestTimeout, rest.NoWarnings{}
		return dynamic.NewForConfig(c)
	})}
}

func (d direct) apis(ctx context.Context) ([]string, error) {
	s, err := d.served(ctx)
	if err != nil {
		return nil, err
	}
	return s.apis, nil
}

// location is where a lookup leads.
type location struct {
	resource schema.GroupVersionResource
	// namespace is empty for a cluster-scoped kind, and for every namespace.
	namespace  string
	namespaced bool
}

func (d direct) locate(ctx context.Context, l render.Lookup) (location, error) {
	s, err := d.served(ctx)
	if err != nil {
		return location{}, err
	}
	kind := kindOf(l)
	resource, ok := s.kinds[kind]
	if !ok {
		return location{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	at := location{resource: kind.GroupVersion().WithResource(resource.Name), namespaced: resource.Namespaced}
	if at.namespaced {
		at.namespace = l.Namespace
	}
	return at, nil
}

// findsNothing reports whether a lookup is of a kind that is not served, or names what cannot be an object.
func findsNothing(l render.Lookup, at location, err error) bool {
	return meta.IsNoMatchError(err) || err == nil && (at.namespaced && at.namespace == "" && l.Name != "" ||
		len(rest.IsValidPathSegmentName(l.Name))+len(rest.IsValidPathSegmentName(at.namespace)) > 0)
}

func (d direct) client(ctx context.Context, l render.Lookup) (dynamic.ResourceInterface, error) {
	at, err := d.locate(ctx, l)
	if err != nil {
		return nil, err
	}
	client, err := d.connect()
	if err != nil {
		return nil, err
	}
	return client.Resource(at.resource).Namespace(at.namespace), nil
}

func (d direct) read(ctx context.Context, l render.Lookup) (objects []*unstructured.Unstructured, err error) {
	if at, err := d.locate(ctx, l); findsNothing(l, at, err) {
		return nil, nil
	}
	client, err := d.client(ctx, l)
	if err != nil {
		return nil, err
	}
	if l.Name != "" {
		var obj *unstructured.Unstructured
		if obj, err = client.Get(ctx, l.Name, metav1.GetOptions{}); err == nil {
			objects = append(objects, obj)
		}
	} else {
		var list *unstructured.UnstructuredList
		if list, err = client.List(ctx, metav1.ListOptions{}); err == nil {
			for i := range list.Items {
				objects = append(objects, &list.Items[i])
			}
		}
	}
	if apierrors.IsForbidden(err) {
		return nil, render.Errorf(reasonForbidden, "it needs to read %s: %v", l, err)
	}
	return objects, ignoreNotFound(err)
}

func (d direct) follow(ctx context.Context, l render.Lookup) (metav1.Object, error) {
	client, err := d.client(ctx, l)
	if err != nil {
		return nil, err
	}
	obj, err := client.Get(ctx, l.Name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return obj, nil
}

func (direct) subscribe(context.Context, render.Lookup) bool { return false }
